#include "host/engine/lane_lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include "host/base/cpu.h"

namespace weft {
namespace {

// About as long as a call that does not wait.
constexpr int kSpinsBeforeBlocking = 64;
// Together they save several times what ending the privilege costs.
constexpr std::uint32_t kTakesForPrivilege = 4096;

const void* this_thread() {
  return __builtin_thread_pointer();
}

bool barrier_call(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

// Sandboxes may forbid it.
bool has_barrier_in_all_cpus() {
  static const bool has_it = barrier_call(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                             barrier_call(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  return has_it;
}

}  // namespace

LaneLock::Pause::Pause(LaneLock& lock) : lock_(lock) {
  if (lock_.enabled_ && lock_.holder_.load(std::memory_order_relaxed) == this_thread()) {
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
  const ThreadId self = this_thread();
  if (holder_.load(std::memory_order_relaxed) == self) {
    return;
  }
  if (!try_take_as_favourite(self)) {
    take_mutex(self);
  }
  holder_.store(self, std::memory_order_relaxed);
  turns_.store(turns_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

inline bool LaneLock::try_take_as_favourite(ThreadId self) {
  if (privileged_.load(std::memory_order_relaxed) != self) {
    return false;
  }
  favourite_is_inside_.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // end_privilege() supplies the CPU's fence
  if (privileged_.load(std::memory_order_acquire) == self) [[likely]] {
    return true;
  }
  favourite_is_inside_.store(false, std::memory_order_release);
  return false;
}

[[gnu::noinline]] void LaneLock::take_mutex(ThreadId self) {
  if (!mutex_.try_lock()) {
    contenders_.fetch_add(1, std::memory_order_relaxed);
    bool taken = false;
    for (int spin = 0; spin < kSpinsBeforeBlocking && !taken; ++spin) {
      relax_cpu();
      taken = holder_.load(std::memory_order_relaxed) == nullptr && mutex_.try_lock();
    }
    if (!taken) {
      mutex_.lock();
    }
    contenders_.fetch_sub(1, std::memory_order_relaxed);
  }
  if (privileged_.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
    end_privilege();
  }
  holds_mutex_ = true;
  takes_in_a_row_ = std::exchange(last_taker_, self) == self ? takes_in_a_row_ + 1 : 0;
  // There is one flag, so there is only ever one favourite.
  if (takes_in_a_row_ == kTakesForPrivilege && (favourite_ == nullptr || favourite_ == self) &&
      has_barrier_in_all_cpus()) [[unlikely]] {
    favourite_ = self;
    privileged_.store(self, std::memory_order_relaxed);
  }
}

void LaneLock::end_privilege() {
  using namespace std::chrono_literals;

  contenders_.fetch_add(1, std::memory_order_relaxed);
  privileged_.store(nullptr, std::memory_order_seq_cst);
  // Having worked once, it fails only for want of the kernel's memory.
  while (!barrier_call(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && errno == ENOMEM) {
  }
  for (int spin = 0; favourite_is_inside_.load(std::memory_order_acquire); ++spin) {
    spin < kSpinsBeforeBlocking ? relax_cpu() : std::this_thread::sleep_for(20us);
  }
  contenders_.fetch_sub(1, std::memory_order_relaxed);
}

void LaneLock::give_up() {
  holder_.store(nullptr, std::memory_order_relaxed);
  if (std::exchange(holds_mutex_, false)) {
    mutex_.unlock();
  } else {
    favourite_is_inside_.store(false, std::memory_order_release);
  }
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
