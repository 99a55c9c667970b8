#include "tests/gpusim/interpreter/warp.h"

#include <algorithm>

#include "host/base/text.h"
#include "tests/gpusim/interpreter/block.h"
#include "tests/gpusim/interpreter/source_line.h"

namespace weft::gpusim {

LaneMask true_lanes(const Row& predicate) {
  LaneMask lanes = 0;
  for (int lane = kWarpSize - 1; lane >= 0; --lane) {
    lanes = lanes * 2 + (predicate[lane] & 1);
  }
  return lanes;
}

Warp::Warp(Block& block, std::uint32_t first_thread, std::uint32_t threads)
    : block_(&block),
      program_(block.launch().program),
      constants_(program_->constants.data()),
      first_thread_(first_thread),
      all_lanes_(kAllLanes >> (kWarpSize - threads)),
      registers_(program_->registers),
      local_memory_(program_->local_bytes * kWarpSize, kUninitializedByte) {}

void Warp::start() {
  live_ = all_lanes_;
  lane_counters_ = {};
}

Activity Warp::run_slice() {
  constexpr int kLoopsPerSlice = 1024;
  loops_left_ = kLoopsPerSlice;
  set_aside_ = 0;
  has_progressed_ = false;
  has_polled_ = false;
  has_slept_ = false;
  fingerprint_ = 0;
  while (select_lanes()) {
    run_selected_lanes();
  }
  if ((has_polled_ && remember_fingerprint()) || has_progressed_) {
    return Activity::kProgress;
  }
  return has_polled_ ? Activity::kWaiting : Activity::kNone;
}

// True if it is a new one.
bool Warp::remember_fingerprint() {
  if (std::count(recent_fingerprints_.begin(), recent_fingerprints_.end(), fingerprint_) != 0) {
    return false;
  }
  std::shift_left(recent_fingerprints_.begin(), recent_fingerprints_.end(), 1);
  recent_fingerprints_.back() = fingerprint_;
  return true;
}

bool Warp::select_lanes() {
  const LaneMask ready = unblocked_lanes() & ~set_aside_;
  if (ready == 0) {
    return false;
  }
  counter_ = Instruction::kNoTarget;
  for_each_lane(ready, [&](int lane) { counter_ = std::min(counter_, lane_counters_[lane]); });
  active_ = 0;
  stop_at_ = Instruction::kNoTarget;
  for_each_lane(ready | gathering_, [&](int lane) {
    if (lane_counters_[lane] == counter_) {
      active_ |= LaneMask{1} << lane;
    } else if (lane_counters_[lane] > counter_) {
      stop_at_ = std::min(stop_at_, lane_counters_[lane]);
    }
  });
  gathering_ &= ~active_;
  return true;
}

void Warp::run_selected_lanes() {
  const Instruction* code = program_->code.data();
  do {
    const Instruction& instruction = code[counter_++];
    LaneMask lanes = active_;
    if (instruction.guard.bank != Slot::kNone) {
      const LaneMask guard = true_lanes(input(instruction.guard));
      lanes &= instruction.guard_negated ? ~guard : guard;
    }
    if (lanes != 0) {
      instruction.run(*this, instruction, lanes);
    }
  } while (counter_ < stop_at_);
  suspend(active_, counter_);
}

void Warp::suspend(LaneMask lanes, std::uint32_t counter) {
  for_each_lane(lanes, [&](int lane) { lane_counters_[lane] = counter; });
  active_ &= ~lanes;
  stop_at_ = 0;
}

void Warp::jump(LaneMask lanes, std::uint32_t target) {
  if (target < counter_) {
    const bool is_out_of_time = --loops_left_ <= 0;
    has_progressed_ |= is_out_of_time;
    if (has_polled_ || is_out_of_time) {
      set_aside_ |= lanes;
    }
    // Lanes that gather further up must be met there.
    if (has_polled_ || is_out_of_time || gathering_ != 0) {
      suspend(lanes, target);
      return;
    }
  }
  if (lanes == active_) {
    counter_ = target;
  } else {
    suspend(lanes, target);
  }
}

void Warp::exit(LaneMask lanes) {
  suspend(lanes, counter_);
  live_ &= ~lanes;
  gathering_ = 0;  // they may have waited for these lanes
  release_synchronized_lanes();
}

void Warp::wait_at_barrier(const BarrierWait& wait) {
  suspend(wait.lanes, counter_);
  barrier_wait_ = {wait.barrier, wait.threads, barrier_wait_.lanes | wait.lanes,
                   barrier_wait_.in_favor | wait.in_favor};
}

void Warp::leave_barrier(BarrierVotes votes) {
  barrier_wait_ = {};
  barrier_votes_ = votes;
}

LaneMask Warp::lanes_with_absent_members(LaneMask lanes, const Row& members) const {
  LaneMask found = 0;
  for_each_lane(lanes,
                [&](int lane) { found |= (members[lane] & live_ & ~lanes) != 0 ? LaneMask{1} << lane : 0; });
  return found;
}

void Warp::synchronize(LaneMask lanes, const Row& members) {
  const LaneMask waiting = lanes_with_absent_members(lanes, members);
  if (waiting == 0) {
    return;
  }
  suspend(waiting, counter_);
  synchronizing_ |= waiting;
  for_each_lane(waiting, [&](int lane) { awaited_members_[lane] = static_cast<LaneMask>(members[lane]); });
  release_synchronized_lanes();
}

void Warp::release_synchronized_lanes() {
  const LaneMask absent = live_ & ~synchronizing_;
  for_each_lane(synchronizing_, [&](int lane) {
    if ((awaited_members_[lane] & absent) == 0) {
      synchronizing_ &= ~(LaneMask{1} << lane);
    }
  });
}

void Warp::hold_back(LaneMask lanes) {
  if (lanes != 0) {
    suspend(lanes, counter_ - 1);
    gathering_ |= lanes;
  }
}

LaneMask Warp::gather(LaneMask lanes, const Row& members) {
  const LaneMask waiting = lanes_with_absent_members(lanes, members);
  hold_back(waiting);
  return lanes & ~waiting;
}

bool Warp::gather_all(LaneMask lanes) {
  const bool are_all_here = (live_ & ~lanes) == 0;
  hold_back(are_all_here ? 0 : lanes);
  return are_all_here;
}

void Warp::note_poll(std::uint64_t fingerprint) {
  has_polled_ = true;
  fingerprint_ = std::rotl(fingerprint_, 7) + fingerprint;
}

void Warp::fail(Fault::Kind kind, int lane, std::string_view what) const {
  throw Fault{kind, concat("block ", block_->index(), ", thread ", thread(lane), ", at ",
                           source_line(program_->code[counter_ - 1].text), ": ", what)};
}

}  // namespace weft::gpusim
