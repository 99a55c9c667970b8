#pragma once

#include <cstddef>

#include "host/base/bytes.h"

namespace weft {

// Whether an atomic read-modify-write also orders all plain loads and stores around it.
#if defined(__x86_64__)
constexpr bool kAtomicsAreFences = true;
#else
constexpr bool kAtomicsAreFences = false;
#endif

// For each turn of a loop that polls memory.
inline void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Starts to take a cache line away from other cores, so that the wait overlaps with the work before a store.
inline void prefetch_for_writing(const void* address) {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(address));  // the builtin needs a compiler flag to mean this
#else
  __builtin_prefetch(address, 1);
#endif
}

inline void prefetch_lines(const std::byte* start, std::size_t size_bytes) {
  for (std::size_t offset = 0; offset < size_bytes; offset += kCacheLineBytes) {
    __builtin_prefetch(start + offset);
  }
}

inline void prefetch_lines_for_writing(const std::byte* start, std::size_t size_bytes) {
  for (std::size_t offset = 0; offset < size_bytes; offset += kCacheLineBytes) {
    prefetch_for_writing(start + offset);
  }
}

// The same by loads, since a CPU drops prefetches when it has too many.
inline void touch_lines(const std::byte* start, std::size_t size_bytes) {
  for (std::size_t offset = 0; offset < size_bytes; offset += kCacheLineBytes) {
    [[maybe_unused]] const char first = *reinterpret_cast<const volatile char*>(start + offset);
  }
}

// Waits until this core's stores have reached the cache. For timing them; it orders nothing for C++.
inline void drain_stores() {
#if defined(__x86_64__)
  asm volatile("mfence" : : : "memory");
#elif defined(__aarch64__)
  asm volatile("dsb ishst" : : : "memory");
#endif
}

// By the CPU's own copy instruction, which memcpy uses only for some sizes and CPUs.
inline void copy_as_string(std::byte* to, const std::byte* from, std::size_t size_bytes) {
#if defined(__x86_64__)
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size_bytes) : : "memory");
#else
  __builtin_memcpy(to, from, size_bytes);
#endif
}

}  // namespace weft
