// A number in shared memory that one rank raises and another polls.
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

// Two lines, since CPUs fetch them in pairs.
typedef struct {
  _Alignas(128) atomic_size_t value;
} Counter;

static inline void set_counter(Counter* counter, size_t value) {
  atomic_store_explicit(&counter->value, value, memory_order_release);
}

static inline void await_counter(const Counter* counter, size_t least) {
  enum { kPollsBeforeYield = 1 << 14 };  // the ranks may share a CPU
  for (unsigned polls = 1; atomic_load_explicit(&counter->value, memory_order_acquire) < least; ++polls) {
#if defined(__x86_64__)
    __builtin_ia32_pause();  // measured faster than without
#endif
    if (polls % kPollsBeforeYield == 0) {
      sched_yield();
    }
  }
}
