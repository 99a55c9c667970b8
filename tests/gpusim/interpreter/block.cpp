#include "tests/gpusim/interpreter/block.h"

#include <algorithm>
#include <bit>

#include "host/base/text.h"

namespace weft::gpusim {

Block::Block(Launch& launch, Environment& environment, WarpSchedule& schedule)
    : launch_(launch),
      environment_(environment),
      schedule_(schedule),
      shared_memory_(launch.program->shared_bytes + launch.dynamic_shared_bytes) {
  const auto threads = static_cast<std::uint32_t>(volume(launch.block));
  for (std::uint32_t first = 0; first < threads; first += kWarpSize) {
    warps_.emplace_back(*this, first, std::min<std::uint32_t>(threads - first, kWarpSize));
  }
  warp_delays_.resize(warps_.size());
  warp_naps_.resize(warps_.size());
  if (launch.order != nullptr) {
    order_.emplace(*launch.order, warps_.size());
  }
}

void Block::start(std::uint64_t index) {
  index_ = index;
  live_warps_ = warps_.size();
  arrived_warps_ = {};
  std::fill(shared_memory_.begin(), shared_memory_.end(), kUninitializedByte);
  for (Warp& warp : warps_) {
    warp.start();
  }
  delay_ = schedule_.delay();
  std::generate(warp_delays_.begin(), warp_delays_.end(), [&] { return schedule_.delay(); });
  std::fill(warp_naps_.begin(), warp_naps_.end(), 0);
  if (order_) {
    order_->start(index);
  }
}

// Only progress earns a delay, so a kernel that does nothing but wait is soon seen to. A warp that sleeps in
// vain sits out some turns while others are busy, or thousands of waiting threads would slow the few that
// work.
Activity Block::run_warp(std::size_t number) {
  constexpr std::uint32_t kNapTurns = 32;
  if (warp_naps_[number] > 0 && launch_.is_busy) {
    --warp_naps_[number];
    return Activity::kNone;
  }
  if (warp_delays_[number] > 0 && warps_[number].can_run()) {
    --warp_delays_[number];
    return Activity::kProgress;
  }
  const Activity activity = warps_[number].run_slice();
  warp_naps_[number] = activity == Activity::kWaiting && warps_[number].has_slept() ? kNapTurns : 0;
  if (activity == Activity::kProgress) {
    warp_delays_[number] = schedule_.delay();
  }
  return activity;
}

Activity Block::run_turn() {
  constexpr int kRoundsPerTurn = 64;
  if (delay_ > 0) {
    --delay_;
    return Activity::kProgress;
  }
  Activity activity = Activity::kNone;
  for (int round = 0; round < kRoundsPerTurn; ++round) {
    bool has_polled = false;
    bool can_run = false;
    live_warps_ = 0;
    const std::size_t first = schedule_.choose(warps_.size());
    for (std::size_t step = 0; step < warps_.size(); ++step) {
      const std::size_t number = (first + step) % warps_.size();
      activity = std::max(activity, run_warp(number));
      const Warp& warp = warps_[number];
      has_polled |= warp.has_polled();
      can_run |= warp.can_run();
      live_warps_ += warp.live_lanes() != 0 ? 1 : 0;
    }
    if (is_finished()) {
      return Activity::kProgress;
    }
    if (!release_barriers() && !can_run) {
      throw Fault{
          Fault::kDeadlock,
          concat("block ", index_,
                 ": deadlock: all threads wait at barriers or warp collectives that cannot complete")};
    }
    if (has_polled) {
      break;
    }
  }
  return activity;
}

std::uint64_t Block::hash_registers() const {
  std::uint64_t hash = 0;
  for (const Warp& warp : warps_) {
    const std::string_view bytes(reinterpret_cast<const char*>(warp.registers().data()),
                                 warp.registers().size() * sizeof(Row));
    hash = std::rotl(hash, 1) + std::hash<std::string_view>()(bytes);
  }
  return hash;
}

bool Block::release_barriers() {
  bool has_released = false;
  std::uint32_t tried = 0;
  for (const Warp& warp : warps_) {
    const BarrierWait& wait = warp.barrier_wait();
    if (warp.is_at_barrier() && (tried >> wait.barrier & 1) == 0) {
      tried |= 1U << wait.barrier;
      has_released |= release_if_complete(wait);
    }
  }
  return has_released;
}

bool Block::release_if_complete(const BarrierWait& wait) {
  const std::uint32_t barrier = wait.barrier;
  const auto is_waiting = [&](const Warp& warp) {
    return warp.is_at_barrier() && warp.barrier_wait().barrier == barrier;
  };
  std::uint32_t warps = arrived_warps_[barrier];
  BarrierVotes votes;
  for (const Warp& warp : warps_) {
    if (is_waiting(warp)) {
      ++warps;
      votes.in_favor += std::popcount(warp.barrier_wait().in_favor);
      votes.cast += std::popcount(warp.live_lanes());
    }
  }
  if (warps < (wait.threads != 0 ? wait.threads / kWarpSize : live_warps_)) {
    return false;
  }
  arrived_warps_[barrier] = 0;
  if (order_) {
    order_->synchronize();
  }
  for (Warp& warp : warps_) {
    if (is_waiting(warp)) {
      warp.leave_barrier(votes);
    }
  }
  return true;
}

}  // namespace weft::gpusim
