#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace weft {

// A lane's one lock. It is re-entrant, and until it is enabled it only counts how deep its one thread is.
//
// Mostly one thread makes all calls, and a mutex would double the time of the shortest. So the first thread
// to take the lock many times in a row becomes its favourite, and from then on passes with plain stores. Any
// other thread ends that privilege by a barrier in all of the process's CPUs, as in Dekker's algorithm with
// one side's fence moved to the other. The favourite regains it by another such run.
class LaneLock {
 public:
  // Lets go of the lock altogether, for its own lifetime.
  class Pause {
   public:
    explicit Pause(LaneLock& lock);
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    LaneLock& lock_;
    std::uint32_t depth_ = 0;
  };

  bool is_enabled() const { return enabled_; }
  // Before a second thread uses the lane. The caller may be inside a call.
  void enable();

  [[gnu::always_inline]] void acquire() {
    if (enabled_) [[unlikely]] {
      take();
    }
    ++depth_;
  }
  // True if the caller has now left its outermost call, and must give_up() the lock.
  bool leave() { return --depth_ == 0 && enabled_; }
  void give_up();

  bool is_wanted() const { return contenders_.load(std::memory_order_relaxed) != 0; }
  // Lets a thread that wants the lock have it first. A mutex alone would let a polling holder keep it.
  void step_aside();

 private:
  using ThreadId = const void*;

  void take();
  bool try_take_as_favourite(ThreadId self);
  void take_mutex(ThreadId self);
  void end_privilege();

  bool enabled_ = false;
  std::uint32_t depth_ = 0;
  // These three are hints, or are read only by the thread that wrote them.
  std::atomic<std::uint32_t> contenders_ = 0;
  std::atomic<std::uint32_t> turns_ = 0;
  std::atomic<ThreadId> holder_ = nullptr;

  std::atomic<ThreadId> privileged_ = nullptr;  // the favourite or null; written under the mutex
  std::atomic<bool> favourite_is_inside_ =
      false;  // released by it, and acquired by whoever ends its privilege
  bool holds_mutex_ = false;

  std::mutex mutex_;  // orders all that follows
  ThreadId favourite_ = nullptr;
  ThreadId last_taker_ = nullptr;
  std::uint32_t takes_in_a_row_ = 0;
};

}  // namespace weft
