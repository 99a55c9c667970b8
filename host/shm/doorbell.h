#pragma once

#include <atomic>
#include <cstdint>

namespace weft::shm {

class Door;
enum class DoorName : std::uint64_t;

// Wakes one neighbour if it sleeps.
//
// There is no fence between a sender's message and its look at the flag, since that would slow every send. If
// the neighbour falls asleep in just that instant, its sleep ends by its time limit, which is short at first.
class Doorbell {
 public:
  Doorbell() = default;
  Doorbell(std::atomic<bool>& sleeping, const Door& ours, DoorName theirs)
      : sleeping_(&sleeping), ours_(&ours), theirs_(theirs) {}

  // As good before a message as after it, since nothing orders the two.
  [[gnu::always_inline]] bool is_needed() const { return sleeping_->load(std::memory_order_relaxed); }
  [[gnu::always_inline]] void ring() const {
    if (is_needed()) [[unlikely]] {
      wake();
    }
  }

 private:
  [[gnu::cold]] void wake() const;

  std::atomic<bool>* sleeping_ = nullptr;
  const Door* ours_ = nullptr;
  DoorName theirs_{};
};

}  // namespace weft::shm
