#pragma once

#include <bit>
#include <cstddef>
#include <string_view>
#include <vector>

#include "tests/gpusim/interpreter/launch.h"
#include "tests/gpusim/interpreter/program.h"

namespace weft::gpusim {

class Block;

template <class Body>
void for_each_lane(LaneMask lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) {
    body(std::countr_zero(lanes));
  }
}

// The lanes in which a predicate register is true.
LaneMask true_lanes(const Row& predicate);

// What some execution achieved, from least to most.
enum class Activity : std::uint8_t {
  kNone,
  kWaiting,  // it polled, and saw what it had seen before
  kProgress,
};

struct BarrierWait {
  std::uint32_t barrier = 0;
  std::uint32_t threads = 0;  // 0 means the whole block
  LaneMask lanes = 0;
  LaneMask in_favor = 0;
};

struct BarrierVotes {
  std::uint32_t in_favor = 0;
  std::uint32_t cast = 0;
};

// 32 threads, each with its own program counter. The lanes with the lowest counter run together, which
// brings diverged lanes back together. Lanes that loop around a poll are set aside until the next slice, so
// that they cannot starve the others.
class Warp {
 public:
  Warp(Block& block, std::uint32_t first_thread, std::uint32_t threads);

  void start();
  // Runs until every lane has ended, is blocked or is set aside.
  Activity run_slice();

  LaneMask live_lanes() const { return live_; }
  const std::vector<Row>& registers() const { return registers_; }
  bool has_polled() const { return has_polled_; }
  bool has_slept() const { return has_slept_; }
  bool can_run() const { return unblocked_lanes() != 0; }
  bool is_at_barrier() const { return live_ != 0 && barrier_wait_.lanes == live_; }
  const BarrierWait& barrier_wait() const { return barrier_wait_; }
  void leave_barrier(BarrierVotes votes);

  // For handlers: state.
  Block& block() const { return *block_; }
  std::uint32_t thread(int lane) const { return first_thread_ + lane; }
  const Row& input(Slot slot) const {
    return (slot.bank == Slot::kConstant ? constants_ : registers_.data())[slot.index];
  }
  Row& result(Slot slot) { return registers_[slot.index]; }
  std::byte* local_memory(int lane) { return local_memory_.data() + lane * program_->local_bytes; }
  BarrierVotes barrier_votes() const { return barrier_votes_; }

  // For handlers: control flow.
  void jump(LaneMask lanes, std::uint32_t target);
  void exit(LaneMask lanes);
  void wait_at_barrier(const BarrierWait& wait);
  // Each lane names its group's members, and disjoint groups do not wait for each other.
  void synchronize(LaneMask lanes, const Row& members);
  // Gives the lanes whose members are all here. The others repeat this instruction when more have come.
  LaneMask gather(LaneMask lanes, const Row& members);
  // The same for a group of the whole warp.
  bool gather_all(LaneMask lanes);
  // A loop whose polls keep giving the same fingerprints is waiting.
  void note_poll(std::uint64_t fingerprint);
  void note_sleep() {
    note_poll(0);
    has_slept_ = true;
  }
  void note_global_write() { has_progressed_ = true; }
  [[noreturn]] void fail(Fault::Kind kind, int lane, std::string_view what) const;

 private:
  LaneMask unblocked_lanes() const { return live_ & ~(barrier_wait_.lanes | gathering_ | synchronizing_); }
  bool remember_fingerprint();
  bool select_lanes();
  void run_selected_lanes();
  void suspend(LaneMask lanes, std::uint32_t counter);
  LaneMask lanes_with_absent_members(LaneMask lanes, const Row& members) const;
  void hold_back(LaneMask lanes);
  void release_synchronized_lanes();

  Block* block_;
  const Program* program_;
  const Row* constants_;
  std::uint32_t first_thread_;
  LaneMask all_lanes_;
  std::vector<Row> registers_;
  std::vector<std::byte> local_memory_;

  LaneMask active_ = 0;
  std::uint32_t counter_ = 0;  // of the active lanes
  std::uint32_t stop_at_ = 0;  // where other lanes stand; 0 asks for a new selection
  std::array<std::uint32_t, kWarpSize> lane_counters_{};

  LaneMask live_ = 0;
  LaneMask set_aside_ = 0;
  LaneMask gathering_ = 0;
  LaneMask synchronizing_ = 0;
  std::array<LaneMask, kWarpSize> awaited_members_{};
  BarrierWait barrier_wait_;
  BarrierVotes barrier_votes_;

  int loops_left_ = 0;
  bool has_progressed_ = false;
  bool has_polled_ = false;
  bool has_slept_ = false;
  std::uint64_t fingerprint_ = 0;
  std::array<std::uint64_t, 4> recent_fingerprints_{};  // a loop with barriers spans several slices
};

}  // namespace weft::gpusim
