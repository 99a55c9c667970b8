#pragma once

#include "host/base/bytes.h"

namespace weft {
namespace {

template <class T, std::size_t kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

template <class V>
V load(const std::byte* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof(V));
  return value;
}

template <class V>
void store(std::byte* to, V value) {
  __builtin_memcpy(to, &value, sizeof(V));
}

// Calls `visit(offset)` for whole vectors, and gives the offset at which they end.
//
// It walks the two halves side by side. Lines from another core's cache come as fast as the prefetcher asks
// for them, and it asks for more on two streams than on one. With four, the streams evict each other.
template <std::size_t kVectorBytes, class Visit>
[[gnu::always_inline]] inline std::size_t for_each_vector(std::size_t size_bytes, Visit visit) {
  const auto visit_line = [&](std::size_t line) {
#pragma GCC unroll 4
    for (std::size_t offset = 0; offset < kCacheLineBytes; offset += kVectorBytes) {
      visit(line + offset);
    }
  };
  const std::size_t half = size_bytes / (2 * kCacheLineBytes) * kCacheLineBytes;
  for (std::size_t line = 0; line < half; line += kCacheLineBytes) {
    visit_line(line);
    visit_line(half + line);
  }
  std::size_t offset = 2 * half;
  for (; offset + kVectorBytes <= size_bytes; offset += kVectorBytes) {
    visit(offset);
  }
  return offset;
}

}  // namespace
}  // namespace weft
