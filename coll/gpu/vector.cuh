#pragma once

// Sixteen bytes at a time from and to a caller's buffer, which may have any size and alignment.

#include "coll/gpu/kernel_arguments.h"

namespace weft::coll::gpu {

struct alignas(kVectorBytes) Vector {
  std::uint64_t low;
  std::uint64_t high;
};

__device__ inline bool aligned(const std::byte* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

__device__ inline std::uint64_t join(std::uint32_t low, std::uint32_t high) {
  return low | std::uint64_t{high} << 32;
}

// The rare cases stay out of line. `left_bytes` reaches to the end of the buffer.
__device__ __noinline__ inline Vector load_ragged(const std::byte* from, std::size_t left_bytes) {
  if (left_bytes >= kVectorBytes && aligned(from, 4)) {
    const auto* words = reinterpret_cast<const std::uint32_t*>(from);
    return {join(words[0], words[1]), join(words[2], words[3])};
  }
  Vector vector{};
#pragma unroll 1
  for (int index = static_cast<int>(min(left_bytes, kVectorBytes)) - 1; index >= 0; --index) {
    vector.high = vector.high << 8 | vector.low >> 56;
    vector.low = vector.low << 8 | static_cast<std::uint8_t>(from[index]);
  }
  return vector;
}

__device__ __noinline__ inline void store_ragged(std::byte* to, std::size_t left_bytes, Vector vector) {
  if (left_bytes >= kVectorBytes && aligned(to, 4)) {
    auto* words = reinterpret_cast<std::uint32_t*>(to);
    words[0] = static_cast<std::uint32_t>(vector.low);
    words[1] = static_cast<std::uint32_t>(vector.low >> 32);
    words[2] = static_cast<std::uint32_t>(vector.high);
    words[3] = static_cast<std::uint32_t>(vector.high >> 32);
    return;
  }
#pragma unroll 1
  for (std::size_t index = 0; index < min(left_bytes, kVectorBytes); ++index) {
    to[index] = static_cast<std::byte>(vector.low);
    vector.low = vector.low >> 8 | vector.high << 56;
    vector.high >>= 8;
  }
}

// Vector `index` of the input, which has at least one byte of it. Zeros stand for the others.
__device__ inline Vector load_input(const KernelArguments& call, std::size_t index) {
  const std::byte* from = call.input + index * kVectorBytes;
  const std::size_t left_bytes = call.size_bytes - index * kVectorBytes;
  if (left_bytes >= kVectorBytes && aligned(call.input, kVectorBytes)) {
    return *reinterpret_cast<const Vector*>(from);
  }
  return load_ragged(from, left_bytes);
}

__device__ inline void store_output(const KernelArguments& call, std::size_t index, Vector vector) {
  std::byte* to = call.output + index * kVectorBytes;
  const std::size_t left_bytes = call.size_bytes - index * kVectorBytes;
  if (left_bytes >= kVectorBytes && aligned(call.output, kVectorBytes)) {
    *reinterpret_cast<Vector*>(to) = vector;
  } else {
    store_ragged(to, left_bytes, vector);
  }
}

__device__ inline bool in_buffer(const KernelArguments& call, std::size_t index) {
  return index * kVectorBytes < call.size_bytes;
}

}  // namespace weft::coll::gpu
