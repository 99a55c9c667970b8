#pragma once

#include <array>
#include <optional>
#include <vector>

#include "tests/gpusim/interpreter/launch.h"
#include "tests/gpusim/interpreter/warp.h"
#include "tests/gpusim/interpreter/warp_schedule.h"
#include "tests/gpusim/ordering/block_order.h"

namespace weft::gpusim {

inline constexpr std::uint32_t kBarriers = 16;

// A resident thread block: its warps, its shared memory and its barriers.
class Block {
 public:
  Block(Launch& launch, Environment& environment, WarpSchedule& schedule);

  void start(std::uint64_t index);
  // Runs the warps in turn until one of them polls, or for a bounded time.
  Activity run_turn();
  bool is_finished() const { return live_warps_ == 0; }
  std::uint64_t hash_registers() const;

  // Counts a warp towards a barrier at which it does not wait.
  void arrive(std::uint32_t barrier) { ++arrived_warps_.at(barrier); }

  Launch& launch() const { return launch_; }
  Environment& environment() const { return environment_; }
  std::uint64_t index() const { return index_; }
  std::vector<std::byte>& shared_memory() { return shared_memory_; }
  // Null unless races are checked.
  BlockOrder* order() { return order_ ? &*order_ : nullptr; }

 private:
  Activity run_warp(std::size_t number);
  bool release_barriers();
  bool release_if_complete(const BarrierWait& wait);

  Launch& launch_;
  Environment& environment_;
  WarpSchedule& schedule_;
  std::optional<BlockOrder> order_;
  std::uint64_t index_ = 0;
  std::uint32_t delay_ = 0;  // in turns
  std::vector<std::byte> shared_memory_;
  std::vector<Warp> warps_;
  std::vector<std::uint32_t> warp_delays_;  // in rounds
  std::vector<std::uint32_t> warp_naps_;
  std::uint32_t live_warps_ = 0;
  std::array<std::uint32_t, kBarriers> arrived_warps_{};
};

}  // namespace weft::gpusim
