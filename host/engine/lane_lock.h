#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>

namespace weft {

// A lane's one lock. It is re-entrant, and until it is enabled it only counts how deep its one thread is.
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
  void take();

  bool enabled_ = false;
  std::uint32_t depth_ = 0;
  // These three are hints, or are read only by the thread that wrote them. The mutex orders all else.
  std::atomic<std::uint32_t> contenders_ = 0;
  std::atomic<std::uint32_t> turns_ = 0;
  std::atomic<std::thread::id> holder_;
  std::mutex mutex_;
};

}  // namespace weft
