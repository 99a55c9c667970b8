// The collectives of a Stream.

#include "coll/stream_work.h"
#include "runtime/api/image_team_state.h"
#include "runtime/api/stream_scheduler.h"
#include "weft/stream.h"

namespace weft {
namespace {

using detail::Call;
using detail::CheckedCollective;
using detail::CollectiveAccess;
using detail::ImageTeamAccess;

constexpr auto kLeaveOpen = CollectiveAccess::Spaces::kLeaveOpen;

// It points into `checked`, but takes its blocks.
coll::StreamCall part_for(coll::Team& team, CheckedCollective& checked, void* stream) {
  return {&team, checked.call, std::move(checked.blocks), stream::handle_of(stream)};
}

coll::StreamCollectives& collectives_of(const Call& call, coll::Team& team) {
  scheduler_of(call);
  return coll::stream_collectives_of(team);
}

}  // namespace

void Stream::run(const Collective& collective) const {
  const Call call(detail::door_of(team_), "Stream::run");
  coll::Team& team = detail::TeamAccess::state(team_)->team();
  coll::StreamCollectives& collectives = collectives_of(call, team);
  CheckedCollective checked = CollectiveAccess::check(call, team, collective, kLeaveOpen);
  coll::StreamCall part = part_for(team, checked, stream_);
  call.check(collectives.enqueue({&part, 1}, stream::Api::kNative));
}

void Stream::run_together(std::span<const Collective> collectives) const {
  const Call call(detail::door_of(team_), "Stream::run_together");
  coll::Team& team = detail::TeamAccess::state(team_)->team();
  coll::StreamCollectives& engine = collectives_of(call, team);
  std::vector<CheckedCollective> checked;
  std::vector<coll::StreamCall> parts;
  for (const Collective& collective : collectives) {
    checked.push_back(CollectiveAccess::check(call, team, collective, kLeaveOpen));
    parts.push_back(part_for(team, checked.back(), stream_));
  }
  call.check(engine.enqueue_together(parts, stream::Api::kNative));
}

void Stream::run(const ImageTeam& images, std::span<const Collective> by_image) const {
  run(images, by_image, std::vector(static_cast<std::size_t>(images.local_count()), *this));
}

void Stream::run(const ImageTeam& images, std::span<const Collective> by_image,
                 std::span<const Stream> streams) {
  const Call call(detail::door_of(images), "Stream::run");
  scheduler_of(call);
  if (std::cmp_not_equal(streams.size(), images.local_count())) {
    call.fail(Code::kInvalidArgument, "there are ", streams.size(), " streams for ", images.local_count(),
              " local images");
  }
  coll::Images& engine = detail::images_of(images);
  std::vector<CheckedCollective> checked = ImageTeamAccess::check(call, images, by_image, kLeaveOpen);
  std::vector<coll::StreamCall> parts;
  for (std::size_t local = 0; local < checked.size(); ++local) {
    parts.push_back(part_for(engine.image(static_cast<int>(local)), checked[local], streams[local].stream_));
  }
  call.check(engine.enqueue(parts));
}

void Stream::run(const ImageTeam::Image& image, const Collective& collective) const {
  const Call call(detail::door_of(image.team()), "Stream::run");
  scheduler_of(call);
  coll::Images& engine = detail::images_of(image.team());
  if (engine.local_count() > 1 && !call.instance().has_threads()) {
    call.fail(Code::kMisuse, "the other local images cannot call, since the runtime allows no second thread");
  }
  CheckedCollective checked = ImageTeamAccess::check(call, image, collective, kLeaveOpen);
  const int local = image.local_index();
  call.check(engine.enqueue_with_the_others(local, part_for(engine.image(local), checked, stream_)));
}

}  // namespace weft
