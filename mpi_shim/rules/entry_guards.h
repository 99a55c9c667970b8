#pragma once

// What an entry point holds while it marshals and runs its rule. table/guards.txt says which.

#include <optional>

#include "host/engine/lane.h"

namespace weft::mpi {

// The lane of the process, or null before MPI_Init and after MPI_Finalize.
extern Lane* running_lane;

[[noreturn, gnu::cold]] void reject_outside_lifetime();
[[noreturn, gnu::cold]] void reject_inside_handler();

class LockingEntry {
 public:
  [[gnu::always_inline]] LockingEntry() {
    if (lane_ != nullptr) [[likely]] {
      lane_->enter();
    }
  }
  LockingEntry(const LockingEntry&) = delete;
  LockingEntry& operator=(const LockingEntry&) = delete;
  [[gnu::always_inline]] ~LockingEntry() {
    if (lane_ != nullptr) [[likely]] {
      lane_->leave();
    }
  }

 private:
  Lane* lane_ = running_lane;
};

// It writes nothing while locking is off. Programs that declare one thread still ask for their rank from
// many.
class InquiringEntry {
 public:
  InquiringEntry() {
    if (running_lane != nullptr && running_lane->lock().is_enabled()) [[unlikely]] {
      guard_.emplace(*running_lane);
    }
  }

 private:
  std::optional<LaneGuard> guard_;
};

class PollingEntry {
 public:
  [[gnu::always_inline]] PollingEntry() : lane_(lane_of_process()), guard_(lane_) {
    if (lane_.in_progress()) [[unlikely]] {
      reject_inside_handler();
    }
  }

  Lane& lane() const { return lane_; }

 private:
  static Lane& lane_of_process() {
    if (running_lane == nullptr) [[unlikely]] {
      reject_outside_lifetime();
    }
    return *running_lane;
  }

  Lane& lane_;
  LaneGuard guard_;
};

class WaitingEntry {
 public:
  [[gnu::always_inline]] explicit WaitingEntry(const char* function)
      : span_(entry_.lane().observer(), function) {}

 private:
  PollingEntry entry_;
  TraceSpan span_;
};

// Lets other threads into MPI while a callback of the program runs, since it may need a lock that one of them
// holds, such as Python's. Anything may change meanwhile.
class CallbackScope {
 public:
  CallbackScope() {
    if (running_lane != nullptr && !running_lane->in_progress()) {
      pause_.emplace(running_lane->lock());
    }
  }

 private:
  std::optional<LaneLock::Pause> pause_;
};

}  // namespace weft::mpi
