#pragma once

#include "host/kernels/vectors.h"

namespace weft {
namespace {

template <std::size_t kVectorBytes>
void copy_lines(std::byte* to, const std::byte* from, std::size_t size_bytes) {
  using V = typename VectorOf<std::uint64_t, kVectorBytes>::Type;
  const std::size_t end = for_each_vector<kVectorBytes>(
      size_bytes, [=](std::size_t offset) { store(to + offset, load<V>(from + offset)); });
  if (end != size_bytes) {
    __builtin_memcpy(to + end, from + end, size_bytes - end);
  }
}

template <std::size_t kVectorBytes>
void stream_lines(std::byte* to, const std::byte* from, std::size_t size_bytes) {
  std::size_t offset = 0;
#if defined(__x86_64__)
  using V = typename VectorOf<std::uint64_t, kVectorBytes>::Type;
  for (; offset + kVectorBytes <= size_bytes; offset += kVectorBytes) {
    V& target = *reinterpret_cast<V*>(to + offset);
    if constexpr (kVectorBytes == 16) {
      asm volatile("movntdq %1, %0" : "=m"(target) : "x"(load<V>(from + offset)));
    } else {
      asm volatile("vmovntdq %1, %0" : "=m"(target) : "v"(load<V>(from + offset)));
    }
  }
  asm volatile("sfence" : : : "memory");  // a releasing store does not wait for these
#endif
  copy_lines<kVectorBytes>(to + offset, from + offset, size_bytes - offset);
}

template <std::size_t kVectorBytes>
void refill_lines(std::byte* to, std::byte* cell, const std::byte* from, std::size_t size_bytes) {
  using V = typename VectorOf<std::uint64_t, kVectorBytes>::Type;
  const std::size_t end = for_each_vector<kVectorBytes>(size_bytes, [=](std::size_t offset) {
    store(to + offset, load<V>(cell + offset));
    store(cell + offset, load<V>(from + offset));
  });
  copy_lines<kVectorBytes>(to + end, cell + end, size_bytes - end);
  copy_lines<kVectorBytes>(cell + end, from + end, size_bytes - end);
}

}  // namespace
}  // namespace weft
