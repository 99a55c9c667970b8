#include "weft/image_team.h"

#include "runtime/api/execution.h"
#include "runtime/api/image_team_state.h"

namespace weft {
namespace {

using detail::Call;
using detail::CheckedCollective;
using detail::CollectiveAccess;
using detail::door_of;
using detail::images_of;
using detail::ImageTeamAccess;

coll::Team& team_of(const ImageTeam::Image& image) {
  return images_of(image.team()).image(image.local_index());
}

std::vector<coll::Collective> calls_in(const std::vector<CheckedCollective>& checked) {
  std::vector<coll::Collective> calls;
  calls.reserve(checked.size());
  for (const CheckedCollective& each : checked) {
    calls.push_back(each.call);
  }
  return calls;
}

// With one thread, an image that has not made the call yet could never make it.
void check_others_can_call(const Call& call, const ImageTeam::Image& image) {
  if (call.instance().has_threads()) {
    return;
  }
  const coll::Images& images = images_of(image.team());
  for (int local = 0; local < images.local_count(); ++local) {
    if (local != image.local_index() && !images.image(local).is_ahead_of(team_of(image))) {
      call.fail(Code::kMisuse, "image ", images.image(local).rank(),
                " of this process has not started this call, and the runtime allows no second thread");
    }
  }
}

}  // namespace

CheckedCollective ImageTeamAccess::check(const Call& call, const ImageTeam::Image& image,
                                         const Collective& collective, Spaces spaces) {
  return CollectiveAccess::check(call, team_of(image), collective, spaces);
}

std::vector<CheckedCollective> ImageTeamAccess::check(const Call& call, const ImageTeam& team,
                                                      std::span<const Collective> by_image, Spaces spaces) {
  const coll::Images& images = images_of(team);
  if (std::cmp_not_equal(by_image.size(), images.local_count())) {
    call.fail(Code::kInvalidArgument, "there are ", by_image.size(), " collectives for ",
              images.local_count(), " local images");
  }
  std::vector<CheckedCollective> checked;
  checked.reserve(by_image.size());
  for (int local = 0; const Collective& collective : by_image) {
    checked.push_back(CollectiveAccess::check(call, images.image(local++), collective, spaces));
  }
  call.check(images.check_agreement(calls_in(checked)));
  return checked;
}

// ---- The team

ImageTeam::ImageTeam(const Team& processes, int local_count) {
  const Call call(door_of(processes), "ImageTeam");
  call.check_may_block();
  Result<std::unique_ptr<coll::Images>> made =
      coll::Images::create(detail::TeamAccess::state(processes)->team(), local_count);
  call.check(made.status());
  state_ = std::make_shared<detail::ImageTeamState>(door_of(processes), std::move(*made));
}

int ImageTeam::size() const {
  return state_->images().size();
}

int ImageTeam::local_count() const {
  return state_->images().local_count();
}

ImageTeam::Image ImageTeam::image(int local_index) const {
  const Call call(state_->door(), "ImageTeam::image");
  if (local_index < 0 || local_index >= local_count()) {
    call.fail(Code::kInvalidArgument, "there is no image ", local_index, " among this process's ",
              local_count());
  }
  return {*this, local_index, Rank{state_->images().image(local_index).rank()}};
}

int ImageTeam::count_of(Rank process) const {
  const Call call(state_->door(), "ImageTeam::count_of");
  call.check_rank(process, state_->images().processes().size());
  return state_->images().counts()[static_cast<std::size_t>(process.value)];
}

Rank ImageTeam::first_image_of(Rank process) const {
  const Call call(state_->door(), "ImageTeam::first_image_of");
  call.check_rank(process, state_->images().processes().size());
  return {state_->images().first_rank(process.value)};
}

Rank ImageTeam::process_of(Rank image) const {
  const Call call(state_->door(), "ImageTeam::process_of");
  call.check_rank(image, size());
  return {state_->images().process_of(image.value)};
}

// ---- Calls for all local images

void ImageTeam::run(std::span<const Collective> by_image) const {
  const Call call(state_->door(), "ImageTeam::run");
  call.check_may_block();
  const std::vector<CheckedCollective> checked = ImageTeamAccess::check(call, *this, by_image);
  call.check(state_->images().run(calls_in(checked)));
}

void ImageTeam::start(std::span<const Collective> by_image, Event& event) const {
  const Call call(state_->door(), "ImageTeam::start");
  call.check_may_block();
  for (int local = 0; CheckedCollective & checked : ImageTeamAccess::check(call, *this, by_image)) {
    detail::start_once(call, state_->images().image(local++), std::move(checked), event);
  }
}

PersistentCollective ImageTeam::prepare(std::span<const Collective> by_image) const {
  const Call call(state_->door(), "ImageTeam::prepare");
  call.check_may_block();
  detail::PersistentState planned{state_->door(), {}};
  for (int local = 0; CheckedCollective & checked : ImageTeamAccess::check(call, *this, by_image)) {
    planned.executions.push_back(
        detail::plan_persistent(state_->images().image(local++), std::move(checked)));
  }
  return CollectiveAccess::make(std::move(planned));
}

// ---- Calls of one image

void ImageTeam::Image::run(const Collective& collective) const {
  const Call call(door_of(team_), "Image::run");
  call.check_may_block();
  const CheckedCollective checked = ImageTeamAccess::check(call, *this, collective);
  check_others_can_call(call, *this);
  call.check(team_of(*this).run(checked.call));
}

void ImageTeam::Image::start(const Collective& collective, Event& event) const {
  const Call call(door_of(team_), "Image::start");
  call.check_may_block();
  detail::start_once(call, team_of(*this), ImageTeamAccess::check(call, *this, collective), event);
}

PersistentCollective ImageTeam::Image::prepare(const Collective& collective) const {
  const Call call(door_of(team_), "Image::prepare");
  call.check_may_block();
  CheckedCollective checked = ImageTeamAccess::check(call, *this, collective);
  return CollectiveAccess::make(
      {door_of(team_), {detail::plan_persistent(team_of(*this), std::move(checked))}});
}

}  // namespace weft
