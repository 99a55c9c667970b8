#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

namespace weft {

// A lane's one lock. It is re-entrant, and until it is enabled it only counts how deep its one thread is.
//
// Mostly one thread makes many calls in a row, and a mutex would double the time of the shortest. So such a
// thread becomes the lock's favourite, and from then on passes with plain stores. It resigns when it pauses.
// Otherwise the next thread ends the privilege by a barrier in all of the process's CPUs, as in Dekker's
// algorithm with one side's fence moved to the other. Where that proves dear, the privilege gets harder to
// earn.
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

  // One for each thread that has been the favourite, since it may still write there after losing that.
  struct Seat {
    void leave() { is_inside.store(false, std::memory_order_release); }

    std::atomic<const void*> thread = nullptr;  // set once, before the seat is first privileged
    std::atomic<bool> is_inside = false;  // released by its thread, acquired by whoever ends its privilege
  };

  // Lets the favourite in, unless it is inside. That is all it needs for work that never waits and calls
  // nothing that locks. It then leaves the seat. Null for any other thread.
  [[gnu::always_inline]] Seat* try_pass() {
    Seat* seat = privileged_.load(std::memory_order_relaxed);
    if (seat == nullptr || seat->thread.load(std::memory_order_relaxed) != this_thread() ||
        seat->is_inside.load(std::memory_order_relaxed)) [[unlikely]] {
      return nullptr;
    }
    seat->is_inside.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // end_privilege() supplies the CPU's fence
    if (privileged_.load(std::memory_order_acquire) != seat) [[unlikely]] {
      seat->leave();
      return nullptr;
    }
    return seat;
  }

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

  static constexpr std::size_t kSeats = 64;

  static ThreadId this_thread() { return __builtin_thread_pointer(); }
  void take();
  void take_mutex();
  void grant_privilege();
  void end_privilege(Seat& seat);
  // Gives up the lock and the privilege.
  void resign();

  bool enabled_ = false;
  std::uint32_t depth_ = 0;
  // These three are hints, or are read only by the thread that wrote them.
  std::atomic<std::uint32_t> contenders_ = 0;
  std::atomic<std::uint32_t> turns_ = 0;
  std::atomic<ThreadId> holder_ = nullptr;

  // Set under the mutex. A favourite that resigns releases the null, which the next taker acquires.
  std::atomic<Seat*> privileged_ = nullptr;
  Seat* holders_seat_ = nullptr;  // null while the holder has the mutex

  std::mutex mutex_;  // orders all that follows
  ThreadId last_taker_ = nullptr;
  std::uint32_t takes_in_a_row_ = 0;
  std::uint32_t takes_for_privilege_ = 64;
  std::array<Seat, kSeats> seats_;
};

}  // namespace weft
