// Signals: changing any rank's, and waiting for this rank's.

#pragma once

#include "weft/device/queue.cuh"

namespace weft::device {
namespace detail {

// ---- Changes. Both paths release what the thread has done and seen.

// Before a signal to that rank. A GPU's signals are read by its own kernels alone.
__device__ __forceinline__ void release_to(const abi::Region& region) {
  if (region.shares_context) {
    fence_gpu();
  } else {
    fence_system();
  }
}

// The caller has made a system fence.
__device__ __forceinline__ bool request_change(Endpoint* endpoint, Call call, int rank,
                                               const Signal::Change& change) {
  const u64 head = head_of(call, rank, 0) | operation(Kind::kSignal, static_cast<u32>(change.kind));
  return request(endpoint, head, change.index, change.value, 0).is_ok;
}

// The index is not checked, so it may be one of the collectives'.
__device__ __forceinline__ bool change_signal(Endpoint* endpoint, Call call, int rank,
                                              const Signal::Change& change) {
  const abi::Region scratch = endpoint->scratch[rank];
  release_to(scratch);
  if (scratch.signals == nullptr) {
    return request_change(endpoint, call, rank, change);
  }
  update_signal(scratch.signals + change.index, change.kind, change.value);
  return true;
}

// ---- Waits

__device__ __forceinline__ bool satisfies(u64 actual, Compare compare, u64 expected) {
  switch (compare) {
    case Compare::kEqual:
      return actual == expected;
    case Compare::kNotEqual:
      return actual != expected;
    case Compare::kAtLeast:
      return actual >= expected;
    case Compare::kGreater:
      return actual > expected;
    case Compare::kAtMost:
      return actual <= expected;
    default:
      return actual < expected;
  }
}

// A comparison of consecutive signals. Places count from the first.
struct Condition {
  // Among `place`, `place + step` and so on; at least `count` if there is none.
  __device__ __forceinline__ u32 find(bool is_met, u32 place, u32 step, const bool* skipped) const {
#pragma unroll 1
    for (; place < count; place += step) {
      const bool is_skipped = skipped != nullptr && skipped[place];
      if (!is_skipped && satisfies(load_acquire(signals + place), compare, value) == is_met) {
        break;
      }
    }
    return place;
  }

  const u64* signals;
  u32 count;
  Compare compare;
  u64 value;
};

// One thread's share of a wait for all: the places `place`, `place + step` and so on. `rank` is the
// one that a collective waits for.
__device__ __noinline__ inline bool wait_for_all(Endpoint* endpoint, Call call, int rank, u32 first,
                                                 u32 count, Compare compare, u64 value, u32 place, u32 step) {
  const Condition condition{endpoint->signals + first, count, compare, value};
  const auto is_done = [&] {
    place = condition.find(false, place, step, nullptr);
    return place >= count;
  };
  const auto describe = [&] {
    const u32 unmet = least(condition.find(false, 0, 1, nullptr), place);
    return Failure{{},    call, rank,    0,     first,
                   count, 0,    compare, value, load_relaxed(condition.signals + unmet)};
  };
  return wait(endpoint, is_done, describe, rank);
}

__device__ __forceinline__ bool wait_for_signal(Endpoint* endpoint, Call call, int rank, u32 index,
                                                Compare compare, u64 value) {
  return wait_for_all(endpoint, call, rank, index, 1, compare, value, 0, 1);
}

__device__ __noinline__ inline int wait_for_any(Endpoint* endpoint, u32 first, u32 count, Compare compare,
                                                u64 value, const bool* skipped) {
  u32 first_awaited = 0;
  while (skipped != nullptr && first_awaited < count && skipped[first_awaited]) {
    ++first_awaited;
  }
  if (first_awaited == count) {
    return Signals::kNone;
  }
  const Condition condition{endpoint->signals + first, count, compare, value};
  u32 place = count;
  const auto is_done = [&] {
    place = condition.find(true, first_awaited, 1, skipped);
    return place < count;
  };
  const bool is_ok = wait(endpoint, is_done, [&] {
    const u64 actual = load_relaxed(condition.signals + first_awaited);
    return Failure{{}, Call::kWaitForSignals, -1, 0, first, count, 0, compare, value, actual};
  });
  return is_ok ? static_cast<int>(place) : Signals::kNone;
}

__device__ __forceinline__ bool check_awaited(const abi::TeamHandle& team, u32 first, u32 count) {
  Objection objection;
  return (objection.check_version(team) && objection.check_signals(team, first, count)) ||
         objection.report(team, Call::kWaitForSignals);
}

}  // namespace detail

// ---- Signals

__device__ inline bool Signals::test_all(Compare compare, abi::u64 value) const {
  if (!detail::check_awaited(team_, first_, count_)) {
    return false;
  }
  const detail::Condition condition{team_.endpoint->signals + first_, count_, compare, value};
  const abi::u32 unmet = condition.find(false, 0, 1, nullptr);
  if (unmet == count_) {
    return true;
  }
  detail::glance_at_board(team_.endpoint);
  return condition.find(false, unmet, 1, nullptr) == count_;
}

__device__ inline int Signals::test_any(Compare compare, abi::u64 value, const bool* skipped) const {
  if (!detail::check_awaited(team_, first_, count_)) {
    return kNone;
  }
  const detail::Condition condition{team_.endpoint->signals + first_, count_, compare, value};
  abi::u32 met = condition.find(true, 0, 1, skipped);
  if (met == count_) {
    detail::glance_at_board(team_.endpoint);
    met = condition.find(true, 0, 1, skipped);
  }
  return met == count_ ? kNone : static_cast<int>(met);
}

template <class Group>
__device__ __forceinline__ bool Signals::wait_all(const Group& group, Compare compare, abi::u64 value) const {
  if (!detail::check_awaited(team_, first_, count_)) {
    return false;
  }
  const abi::u32 thread = detail::rank_in(group);
  const bool is_ok =
      thread >= count_ || detail::wait_for_all(team_.endpoint, detail::Call::kWaitForSignals, -1, first_,
                                               count_, compare, value, thread, detail::size_of(group));
  return detail::agree(group, team_.endpoint, is_ok);
}

__device__ inline bool Signals::wait_all(Compare compare, abi::u64 value) const {
  return wait_all(detail::Alone{}, compare, value);
}

__device__ inline int Signals::wait_any(Compare compare, abi::u64 value, const bool* skipped) const {
  if (!detail::check_awaited(team_, first_, count_)) {
    return kNone;
  }
  return detail::wait_for_any(team_.endpoint, first_, count_, compare, value, skipped);
}

// ---- Signal

__device__ inline abi::u64 Signal::read() const {
  if (!detail::check_awaited(team_, index_, 1)) {
    return 0;
  }
  detail::glance_at_board(team_.endpoint);
  return detail::load_acquire(team_.endpoint->signals + index_);
}

__device__ inline bool Signal::test(Compare compare, abi::u64 value) const {
  return detail::Access::signals(team_, index_, 1).test_all(compare, value);
}

template <class Group>
__device__ __forceinline__ bool Signal::wait_until(const Group& group, Compare compare,
                                                   abi::u64 value) const {
  return detail::Access::signals(team_, index_, 1).wait_all(group, compare, value);
}

template <class Group>
__device__ __forceinline__ bool Signal::wait_at_least(const Group& group, abi::u64 value) const {
  return wait_until(group, Compare::kAtLeast, value);
}

__device__ inline bool Signal::wait_until(Compare compare, abi::u64 value) const {
  return wait_until(detail::Alone{}, compare, value);
}

__device__ inline bool Signal::wait_at_least(abi::u64 value) const {
  return wait_until(Compare::kAtLeast, value);
}

}  // namespace weft::device
