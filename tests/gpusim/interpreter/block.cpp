#include "tests/gpusim/interpreter/block.h"

#include <algorithm>
#include <bit>

#include "host/base/text.h"

namespace weft::gpusim {

Block::Block(Launch& launch, Environment& environment)
    : launch_(launch),
      environment_(environment),
      shared_memory_(launch.program->shared_bytes + launch.dynamic_shared_bytes) {
  const auto threads = static_cast<std::uint32_t>(volume(launch.block));
  for (std::uint32_t first = 0; first < threads; first += kWarpSize) {
    warps_.emplace_back(*this, first, std::min<std::uint32_t>(threads - first, kWarpSize));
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
}

Activity Block::run_turn() {
  constexpr int kRoundsPerTurn = 64;
  Activity activity = Activity::kNone;
  for (int round = 0; round < kRoundsPerTurn; ++round) {
    bool has_polled = false;
    bool can_run = false;
    live_warps_ = 0;
    for (Warp& warp : warps_) {
      activity = std::max(activity, warp.run_slice());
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
  for (Warp& warp : warps_) {
    if (is_waiting(warp)) {
      warp.leave_barrier(votes);
    }
  }
  return true;
}

}  // namespace weft::gpusim
