#pragma once

#include <atomic>
#include <cstdint>
#include <new>

#include "host/base/bytes.h"
#include "host/rma/fair_lock.h"
#include "host/rma/robust_mutex.h"
#include "host/rma/terms.h"

namespace weft::rma {

enum class LockName : std::uint8_t {
  kRegion,
  kGate,  // rank 0's keeps lock_all() and exclusive locks apart
};

// What guards one rank's region, followed in memory by its signals. Whoever maps the region maps this too.
struct alignas(kCacheLineBytes) Control {
  using Signal = std::atomic<std::uint64_t>;

  static std::size_t footprint(std::uint32_t signal_count) {
    return sizeof(Control) + round_up(signal_count * sizeof(Signal), kCacheLineBytes);
  }
  // `memory` is zeroed.
  static Control* make_in(std::byte* memory) { return new (memory) Control(); }

  FairLock& lock(LockName name) { return name == LockName::kGate ? gate : region_lock; }
  Signal& signal(std::uint32_t index) { return reinterpret_cast<Signal*>(this + 1)[index]; }

  // Releases the put's data to the owner, which acquires the signal.
  void give(const Notice& notice) {
    if (notice.kind == Notice::Kind::kSet) {
      signal(notice.signal).exchange(notice.value, std::memory_order_acq_rel);
    } else if (notice.kind == Notice::Kind::kAdd) {
      signal(notice.signal).fetch_add(notice.value, std::memory_order_release);
    }
  }

  std::atomic<bool> closed = false;  // publishes nothing else
  // Integers in this range, which only grows, are updated by the processor's atomics, also without the mutex.
  // Its ends count from this object. They are released under the mutex, and acquired by those who do without.
  std::atomic<std::int64_t> words_begin = INT64_MAX;
  std::atomic<std::int64_t> words_end = INT64_MIN;
  // For all other updates, so that those can use vector loops and wide elements.
  alignas(kCacheLineBytes) RobustMutex atomics;
  alignas(kCacheLineBytes) FairLock region_lock;
  alignas(kCacheLineBytes) FairLock gate;
};

}  // namespace weft::rma
