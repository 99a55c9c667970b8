// The one way to wait. A wait ends at a failure or at the time limit, and executes the host's orders.
//
// Of all the threads that wait, one is the watcher, until its own wait ends. Only that one polls the board in
// pinned memory. When the host aborts, it reports what it waited for, and so ends the others' waits.

#pragma once

#include "weft/device/executor.cuh"
#include "weft/device/failure.cuh"

namespace weft::device::detail {

// A look at the board takes a microsecond or two, in which the thread misses a neighbour's signal. So in a
// team that has only direct routes, and seldom any orders, a wait starts to look only after this long.
constexpr u64 kDirectLookIntervalNs = 1 << 16;
// Shorter waits look this seldom, or a kernel whose waits are all short would never learn of an abort.
constexpr u64 kShortWaitLookIntervalNs = 1 << 20;
constexpr u64 kGlanceNs = 1 << 11;  // more than a tick of the timer

__device__ __forceinline__ bool has_queued_routes(const Endpoint* endpoint) {
  return (load_relaxed(&endpoint->routes) & abi::kSomeQueued) != 0;
}

// True if the host has aborted.
__device__ __noinline__ inline bool look_at_board(Endpoint* endpoint) {
  const WordPair published_and_aborted = load_pair_relaxed(&endpoint->board->published);
  help_with_orders(endpoint, published_and_aborted.low);
  return published_and_aborted.high != 0;
}

// For calls that do not wait, but that a program may repeat until a signal comes.
__device__ __forceinline__ void glance_at_board(Endpoint* endpoint) {
  const bool is_time = has_queued_routes(endpoint) || now_ns() % kDirectLookIntervalNs < kGlanceNs;
  if (is_time && try_lock(&endpoint->watcher)) {
    look_at_board(endpoint);
    unlock(&endpoint->watcher);
  }
}

enum class Verdict : u32 { kGoOn, kAborted, kTimeLimit, kDeserted };

__device__ __forceinline__ Cause cause_of(Verdict verdict) {
  if (verdict == Verdict::kDeserted) {
    return Cause::kDeserted;
  }
  return verdict == Verdict::kTimeLimit ? Cause::kTimeLimit : Cause::kAborted;
}

__device__ __forceinline__ bool is_past_time_limit(const Endpoint* endpoint, u64 waited_ns) {
  return endpoint->time_limit_ns != 0 && waited_ns > endpoint->time_limit_ns;
}

// One thread's wait. It starts at the first pause.
class Waiter {
 public:
  // The longest sleeps between two polls.
  static constexpr u32 kDeviceMemoryNs = 250;
  static constexpr u32 kPinnedMemoryNs = 16'000;

  __device__ __forceinline__ explicit Waiter(Endpoint* endpoint) : endpoint_(endpoint) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  __device__ __forceinline__ ~Waiter() {
    if (is_watcher_) {
      unlock(&endpoint_->watcher);
    }
  }

  __device__ __forceinline__ Verdict pause(u32 longest_sleep_ns) {
    const bool is_over = has_failed(endpoint_);
    const bool expects_orders = has_queued_routes(endpoint_);
    const u64 time_ns = now_ns();
    if (start_ns_ == 0 || time_ns < start_ns_) {  // the driver may set the timer back
      start_ns_ = time_ns;
    }
    if (is_over) {
      return Verdict::kAborted;
    }
    const u64 waited_ns = time_ns - start_ns_;
    if (is_past_time_limit(endpoint_, waited_ns)) {
      return Verdict::kTimeLimit;
    }
    if (expects_orders || waited_ns > kDirectLookIntervalNs ||
        time_ns % kShortWaitLookIntervalNs < kGlanceNs) {
      is_watcher_ = is_watcher_ || try_lock(&endpoint_->watcher);
    }
    is_spinning_ = !expects_orders && !is_watcher_ && waited_ns <= kSpinNs;
    // The watcher sleeps too, so that other lanes of its warp get their turn: it may be waiting for them.
    if (waited_ns > kSpinNs) {
      __nanosleep(static_cast<u32>(least<u64>(waited_ns / 8, is_watcher_ ? kWatcherNs : longest_sleep_ns)));
    }
    return is_watcher_ && look_at_board(endpoint_) ? Verdict::kAborted : Verdict::kGoOn;
  }

  // A pause takes as long as several polls of device memory, so a short wait polls so often between two.
  __device__ __forceinline__ u32 polls_until_pause() const { return is_spinning_ ? kSpinningPolls : 1; }

  __device__ __forceinline__ bool is_watching_for_long() const {
    return is_watcher_ && now_ns() - start_ns_ > kLongNs;
  }

 private:
  static constexpr u64 kSpinNs = 8'000;
  static constexpr u32 kWatcherNs = 100;
  static constexpr u32 kSpinningPolls = 12;
  static constexpr u64 kLongNs = 1'000'000;

  Endpoint* endpoint_;
  u64 start_ns_ = 0;
  bool is_watcher_ = false;
  bool is_spinning_ = false;
};

constexpr int kAnyRank = -1;

// Whether the awaited rank, or else all others, have left, and for how long one wait has known that.
class Desertion {
 public:
  __device__ __forceinline__ bool look(const Endpoint* endpoint, int awaited = kAnyRank) {
    if (awaited != kAnyRank) {
      return load_acquire(&endpoint->has_left[awaited]) != 0;
    }
    const u64 patience_ns = load_acquire(&endpoint->board->patience_ns);
    if (patience_ns != 0 && end_ns_ == 0) {
      end_ns_ = now_ns() + patience_ns;
    }
    return patience_ns != 0;
  }

  // This rank may yet change its own signals and elements.
  __device__ __forceinline__ bool ends(Call call) const {
    return (call != Call::kWaitForSignals && call != Call::kWaitForElement) || now_ns() > end_ns_;
  }

 private:
  u64 end_ns_ = 0;
};

// Until `is_done()`, which must not wait itself. If that never comes, `describe()` gives the Failure but for
// its cause. `awaited` is the one rank that can bring it about.
template <class IsDone, class Describe>
__device__ __forceinline__ bool wait(Endpoint* endpoint, IsDone is_done, Describe describe,
                                     int awaited = kAnyRank) {
  Waiter waiter(endpoint);
  Desertion desertion;
  Verdict verdict = Verdict::kGoOn;
  // One more poll follows the verdict, as the last orders may have brought what it waits for.
  for (u32 polls = 1; !is_done(); ++polls) {
    if (polls < waiter.polls_until_pause()) {
      continue;
    }
    polls = 0;
    if (verdict != Verdict::kGoOn) {
      Failure failure = describe();
      failure.cause = cause_of(verdict);
      if (verdict != Verdict::kDeserted || desertion.ends(failure.call)) {
        fail(endpoint, failure);
        return false;
      }
    }
    verdict = waiter.pause(Waiter::kDeviceMemoryNs);
    if (verdict == Verdict::kGoOn && waiter.is_watching_for_long() && desertion.look(endpoint, awaited)) {
      verdict = Verdict::kDeserted;
    }
  }
  return true;
}

}  // namespace weft::device::detail
