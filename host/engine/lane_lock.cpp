#include "host/engine/lane_lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include "host/base/cpu.h"

namespace weft {
namespace {

// About as long as a call that does not wait.
constexpr int kSpinsBeforeBlocking = 64;
// A barrier that takes longer has had to interrupt other CPUs. The most takes save several times what that
// costs.
constexpr std::chrono::microseconds kLongestLocalBarrier{3};
constexpr std::uint32_t kLeastTakesForPrivilege = 4;
constexpr std::uint32_t kMostTakesForPrivilege = 4096;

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
    lock_.resign();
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
  if (holder_.load(std::memory_order_relaxed) == this_thread()) {
    return;
  }
  Seat* seat = try_pass();
  if (seat == nullptr) {
    take_mutex();
  }
  holders_seat_ = seat;
  holder_.store(this_thread(), std::memory_order_relaxed);
  turns_.store(turns_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

[[gnu::noinline]] void LaneLock::take_mutex() {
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
  if (Seat* seat = privileged_.load(std::memory_order_acquire)) {
    end_privilege(*seat);
  }
  takes_in_a_row_ = std::exchange(last_taker_, this_thread()) == this_thread() ? takes_in_a_row_ + 1 : 1;
  if (takes_in_a_row_ >= takes_for_privilege_ && has_barrier_in_all_cpus()) {
    takes_in_a_row_ = 0;
    grant_privilege();
  }
}

void LaneLock::grant_privilege() {
  for (Seat& seat : seats_) {
    const ThreadId owner = seat.thread.load(std::memory_order_relaxed);
    if (owner == nullptr || owner == this_thread()) {
      seat.thread.store(this_thread(), std::memory_order_relaxed);
      privileged_.store(&seat, std::memory_order_relaxed);
      return;
    }
  }
}

// Threads that pause often can take turns at the privilege for nothing, so each pause makes it easier to
// earn.
void LaneLock::resign() {
  if (holders_seat_ == nullptr) {
    takes_for_privilege_ -= takes_for_privilege_ / 8;
  }
  give_up();
  Seat* seat = privileged_.load(std::memory_order_relaxed);
  if (seat != nullptr && seat->thread.load(std::memory_order_relaxed) == this_thread()) {
    privileged_.compare_exchange_strong(seat, nullptr, std::memory_order_release, std::memory_order_relaxed);
  }
}

void LaneLock::end_privilege(Seat& seat) {
  using namespace std::chrono_literals;

  contenders_.fetch_add(1, std::memory_order_relaxed);
  privileged_.store(nullptr, std::memory_order_seq_cst);
  const auto start = std::chrono::steady_clock::now();
  // Having worked once, it fails only for want of the kernel's memory.
  while (!barrier_call(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && errno == ENOMEM) {
  }
  const bool was_local = std::chrono::steady_clock::now() - start < kLongestLocalBarrier;
  takes_for_privilege_ = was_local ? kLeastTakesForPrivilege : kMostTakesForPrivilege;
  for (int spin = 0; seat.is_inside.load(std::memory_order_acquire); ++spin) {
    spin < kSpinsBeforeBlocking ? relax_cpu() : std::this_thread::sleep_for(20us);
  }
  contenders_.fetch_sub(1, std::memory_order_relaxed);
}

void LaneLock::give_up() {
  holder_.store(nullptr, std::memory_order_relaxed);
  if (holders_seat_ != nullptr) {
    holders_seat_->leave();
  } else {
    mutex_.unlock();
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
