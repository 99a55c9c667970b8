#include "host/engine/lane_lock.h"

#include <sched.h>

#include <utility>

#include "host/base/cpu.h"

namespace weft {
namespace {

// About as long as a call that does not wait.
constexpr int kSpinsBeforeBlocking = 64;

}  // namespace

LaneLock::Pause::Pause(LaneLock& lock) : lock_(lock) {
  if (lock_.enabled_ && lock_.holder_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
    depth_ = std::exchange(lock_.depth_, 0);
    lock_.give_up();
  }
}

LaneLock::Pause::~Pause() {
  if (depth_ != 0) {
    lock_.take();
    lock_.depth_ = depth_;
  }
}

void LaneLock::enable() {
  if (enabled_) {
    return;
  }
  enabled_ = true;
  if (depth_ != 0) {
    take();
  }
}

void LaneLock::take() {
  const std::thread::id self = std::this_thread::get_id();
  if (holder_.load(std::memory_order_relaxed) == self) {
    return;
  }
  if (!mutex_.try_lock()) {
    contenders_.fetch_add(1, std::memory_order_relaxed);
    bool taken = false;
    for (int spin = 0; spin < kSpinsBeforeBlocking && !taken; ++spin) {
      relax_cpu();
      taken = holder_.load(std::memory_order_relaxed) == std::thread::id() && mutex_.try_lock();
    }
    if (!taken) {
      mutex_.lock();
    }
    contenders_.fetch_sub(1, std::memory_order_relaxed);
  }
  holder_.store(self, std::memory_order_relaxed);
  turns_.store(turns_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

void LaneLock::give_up() {
  holder_.store({}, std::memory_order_relaxed);
  mutex_.unlock();
}

void LaneLock::step_aside() {
  const std::uint32_t our_turn = turns_.load(std::memory_order_relaxed);
  const Pause pause(*this);
  for (int spin = 0; is_wanted() && turns_.load(std::memory_order_relaxed) == our_turn; ++spin) {
    if (spin < kSpinsBeforeBlocking) {
      relax_cpu();
    } else {
      sched_yield();
    }
  }
}

}  // namespace weft
