#include "coll/direct/direct_run.h"

#include <algorithm>

#include "coll/direct/direct_algorithms.h"
#include "host/kernels/kernels.h"

namespace weft::coll {

void DirectRun::plan(const Collective& call, const Shape& shape) {
  call_ = call;
  registered_ = *call.registered;
  rank_ = shape.rank;
  windows_.clear();
  for (const rma::Window* window : {registered_.input.window, registered_.output.window}) {
    if (window != nullptr) {
      windows_.push_back(window->watch());
    }
  }
  if (reduces(call.kind)) {
    combiner_.emplace(call.combination, shape.size);
  }
  const rma::Window* inputs = registered_.input.window;
  schedule_.clear();
  write_directly(schedule_, shape,
                 [&](int rank) { return inputs != nullptr && inputs->mapped(rank).has_value(); });
  if (schedule_.scratch_bytes() > scratch_bytes_) {
    scratch_ = std::make_unique_for_overwrite<std::byte[]>(schedule_.scratch_bytes());
    scratch_bytes_ = schedule_.scratch_bytes();
  }
}

void DirectRun::start() {
  next_step_ = 0;
  outcome_ = {};
}

bool DirectRun::advance() {
  if (is_advancing_ || !accesses_are_done()) {
    return false;
  }
  if (has_lost_a_window()) [[unlikely]] {
    note(error(Code::kMisuse, "its window was freed while it ran"));
  }
  is_advancing_ = true;
  const std::span<const Step> steps = schedule_.steps();
  while (next_step_ < steps.size() && outcome_.ok()) {
    const Step& step = steps[next_step_++];
    if (step.kind == Step::Kind::kCopy) {
      begin_copy(step.from, step.to);
    } else if (step.kind == Step::Kind::kFold) {
      fold(step);
    } else if (!accesses_are_done()) {
      break;
    }
  }
  next_step_ = outcome_.ok() ? next_step_ : steps.size();
  accesses_are_done();
  is_advancing_ = false;
  return true;
}

void DirectRun::begin_copy(const Site& from, const Site& to) {
  const std::size_t size_bytes = from.slice.size;
  if (from.rank == to.rank) {
    if (address_of(to) != address_of(from)) {
      move_bytes(address_of(to), address_of(from), size_bytes);
    }
    return;
  }
  const bool puts = from.rank == rank_;
  const Site& there = puts ? to : from;
  const Buffer here = Buffer::host(address_of(puts ? from : to), size_bytes);
  const Registration::Place& place = place_of(there);
  const rma::Place target{there.rank, static_cast<std::int64_t>(place.offset_bytes + there.slice.offset)};

  Access& access = pending_count_ < pending_.size() ? pending_[pending_count_] : pending_.emplace_back();
  access.moved.rearm();
  access.window = place.window;
  access.rank = there.rank;
  access.flush.reset();
  Status started;
  if (puts) {
    Result<rma::Window::OwnFlush> flush = place.window->put_and_flush(here, target, access.moved, {});
    started = flush.status();
    access.flush = flush.ok() ? std::optional(*flush) : std::nullopt;
  } else {
    started = place.window->get(here, target, &access.moved);
  }
  pending_count_ += started.ok() ? 1 : 0;
  note(started);
}

void DirectRun::fold(const Step& step) {
  const auto operand = [&](int index) -> const std::byte* {
    return address_of(schedule_.operand(step, index));
  };
  combiner_->fold(address_of(step.to), address_of(step.from), step.operand_count, operand,
                  step.to.slice.size);
}

// Retires the last accesses first, and stops at one that is pending.
bool DirectRun::accesses_are_done() {
  for (; pending_count_ != 0; --pending_count_) {
    const Access& access = pending_[pending_count_ - 1];
    if (!access.moved.done()) {
      return false;
    }
    note(access.moved.status());
    if (access.flush && !has_lost_a_window()) {
      const std::optional<Status> landed = access.window->test_flush(access.rank, *access.flush);
      if (!landed) {
        return false;
      }
      note(*landed);
    }
  }
  return true;
}

bool DirectRun::has_lost_a_window() const {
  return std::ranges::any_of(windows_, &std::weak_ptr<rma::Window*>::expired);
}

const Registration::Place& DirectRun::place_of(const Site& site) const {
  return site.slice.area == Slice::Area::kInput ? registered_.input : registered_.output;
}

// The site is this rank's, or mapped.
std::byte* DirectRun::address_of(const Site& site) const {
  if (site.slice.area == Slice::Area::kScratch) {
    return scratch_.get() + site.slice.offset;
  }
  if (site.rank == rank_) {
    return (site.slice.area == Slice::Area::kInput ? call_.input : call_.output).data + site.slice.offset;
  }
  const Registration::Place& place = place_of(site);
  return place.window->mapped(site.rank)->data + place.offset_bytes + site.slice.offset;
}

void DirectRun::note(const Status& status) {
  if (!status.ok() && outcome_.ok()) {
    outcome_ = status;
  }
}

}  // namespace weft::coll
