#pragma once

// What an entry point holds while it marshals and runs its rule. table/guards.txt says which.

#include <optional>

#include "runtime/instance.h"

namespace weft::mpi {

// Null unless the process is in its job.
extern runtime::Instance* running_instance;

[[noreturn, gnu::cold]] void reject_outside_lifetime();
[[noreturn, gnu::cold]] void reject_blocking(const Status& reason);

class LockingEntry {
 public:
  [[gnu::always_inline]] LockingEntry() {
    if (instance_ != nullptr) [[likely]] {
      instance_->lane().enter();
    }
  }
  LockingEntry(const LockingEntry&) = delete;
  LockingEntry& operator=(const LockingEntry&) = delete;
  [[gnu::always_inline]] ~LockingEntry() {
    if (instance_ != nullptr) [[likely]] {
      instance_->lane().leave();
    }
  }

 private:
  runtime::Instance* instance_ = running_instance;
};

// It writes nothing while locking is off. Programs that declare one thread still ask for their rank from
// many.
class InquiringEntry {
 public:
  InquiringEntry() {
    if (running_instance != nullptr && running_instance->lane().lock().is_enabled()) [[unlikely]] {
      guard_.emplace(running_instance->lane());
    }
  }

 private:
  std::optional<LaneGuard> guard_;
};

class PollingEntry {
 public:
  [[gnu::always_inline]] PollingEntry() : instance_(instance_of_process()), guard_(lane()) {
    if (const Status status = instance_.check_may_block(); !status.ok()) [[unlikely]] {
      reject_blocking(status);
    }
  }

  Lane& lane() const { return instance_.lane(); }

 private:
  static runtime::Instance& instance_of_process() {
    if (running_instance == nullptr) [[unlikely]] {
      reject_outside_lifetime();
    }
    return *running_instance;
  }

  runtime::Instance& instance_;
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
    if (running_instance != nullptr && !running_instance->lane().in_progress()) {
      pause_.emplace(running_instance->lane().lock());
    }
  }

 private:
  std::optional<LaneLock::Pause> pause_;
};

}  // namespace weft::mpi
