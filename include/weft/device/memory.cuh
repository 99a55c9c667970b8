// The PTX that the rest is built on, and the little of the standard library that it needs: NVRTC has none.
// Accesses and fences have the scope of the system unless their names say otherwise.

#pragma once

#include "weft/device/abi.h"

namespace weft::device::detail {

using abi::Endpoint;
using abi::u16;
using abi::u32;
using abi::u64;
using abi::u8;

constexpr u32 kWarpThreads = 32;

template <class First, class Second>
inline constexpr bool kIsSame = false;
template <class T>
inline constexpr bool kIsSame<T, T> = true;

template <class T, class... Choices>
inline constexpr bool kIsOneOf = (kIsSame<T, Choices> || ...);
template <class T>
inline constexpr bool kIsFloating = kIsOneOf<T, float, double>;
template <class T>
inline constexpr bool kIsInteger = kIsOneOf<T, char, signed char, unsigned char, short, unsigned short, int,
                                            unsigned int, long, unsigned long, long long, unsigned long long>;

template <class T>
__device__ __forceinline__ T least(T first, T second) {
  return second < first ? second : first;
}

template <class T>
__device__ __forceinline__ u64 to_bits(const T& value) {
  static_assert(sizeof(T) <= sizeof(u64));
  u64 bits = 0;
  memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <class T>
__device__ __forceinline__ T from_bits(u64 bits) {
  static_assert(sizeof(T) <= sizeof(u64));
  T value;
  memcpy(&value, &bits, sizeof(T));
  return value;
}

__device__ __forceinline__ u64 address_of(const void* pointer) {
  return reinterpret_cast<u64>(pointer);
}

// An atomic on a generic address would bring along code for shared and local memory.
__device__ __forceinline__ u64 in_global(const void* pointer) {
  return __cvta_generic_to_global(pointer);
}

template <class T>
__device__ __forceinline__ T* known_global(T* pointer) {
  return static_cast<T*>(__cvta_global_to_generic(in_global(pointer)));
}

// Keeps the compiler from computing anything of this value before here, and holding that in registers.
__device__ __forceinline__ void forget(u32& value) {
  asm volatile("" : "+r"(value));
}

__device__ __forceinline__ void forget(u64& value) {
  asm volatile("" : "+l"(value));
}

template <class T>
__device__ __forceinline__ void forget(T*& pointer) {
  asm volatile("" : "+l"(pointer));
}

__device__ __forceinline__ u64 now_ns() {
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// ---- Fences

__device__ __forceinline__ void fence_compiler() {
  asm volatile("" : : : "memory");
}

__device__ __forceinline__ void fence_gpu() {
  asm volatile("fence.acq_rel.gpu;" : : : "memory");
}

__device__ __forceinline__ void fence_system() {
  asm volatile("fence.acq_rel.sys;" : : : "memory");
}

// It also keeps a store before a later load.
__device__ __forceinline__ void fence_sequentially() {
  asm volatile("fence.sc.sys;" : : : "memory");
}

// ---- Words in global memory

__device__ __forceinline__ u32 load_relaxed(const u32* from) {
  u32 value;
  asm volatile("ld.relaxed.sys.global.u32 %0, [%1];" : "=r"(value) : "l"(in_global(from)) : "memory");
  return value;
}

__device__ __forceinline__ u64 load_relaxed(const u64* from) {
  u64 value;
  asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(in_global(from)) : "memory");
  return value;
}

__device__ __forceinline__ u32 load_acquire(const u32* from) {
  u32 value;
  asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(value) : "l"(in_global(from)) : "memory");
  return value;
}

__device__ __forceinline__ u64 load_acquire(const u64* from) {
  u64 value;
  asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(in_global(from)) : "memory");
  return value;
}

__device__ __forceinline__ void store_relaxed(u64* to, u64 value) {
  asm volatile("st.relaxed.sys.global.u64 [%0], %1;" : : "l"(in_global(to)), "l"(value) : "memory");
}

__device__ __forceinline__ void store_release(u64* to, u64 value) {
  asm volatile("st.release.sys.global.u64 [%0], %1;" : : "l"(in_global(to)), "l"(value) : "memory");
}

// One trip over the link for two words, which have no order between them.
struct alignas(16) WordPair {
  u64 low;
  u64 high;
};

__device__ __forceinline__ WordPair load_pair_relaxed(const u64* from) {
  WordPair pair;
  asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(pair.low), "=l"(pair.high)
               : "l"(in_global(from))
               : "memory");
  return pair;
}

// Of words that have been acquired.
__device__ __forceinline__ WordPair load_pair(const u64* from) {
  WordPair pair;
  asm volatile("ld.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(pair.low), "=l"(pair.high)
               : "l"(in_global(from))
               : "memory");
  return pair;
}

__device__ __forceinline__ void store_pair_relaxed(u64* to, u64 low, u64 high) {
  asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};"
               :
               : "l"(in_global(to)), "l"(low), "l"(high)
               : "memory");
}

// For this GPU's copy of a count that only grows.
__device__ __forceinline__ void raise_and_release_to_gpu(u64* count, u64 value) {
  asm volatile("red.release.gpu.global.max.u64 [%0], %1;" : : "l"(in_global(count)), "l"(value) : "memory");
}

// It orders nothing, and leaves a taken lock's cache line alone.
__device__ __forceinline__ bool try_lock(u32* lock) {
  return load_relaxed(lock) == 0 && atomicCAS(known_global(lock), 0U, 1U) == 0;
}

__device__ __forceinline__ void unlock(u32* lock) {
  atomicExch(known_global(lock), 0U);
}

// ---- Values of 1 to 8 bytes, at any alignment. An aligned one of 1, 2, 4 or 8 bytes is indivisible.

__device__ __forceinline__ bool is_one_access(const u8* address, u32 size_bytes) {
  return ((address_of(address) | size_bytes) & (size_bytes - 1)) == 0;
}

__device__ __forceinline__ void store_value(u8* to, u64 bits, u32 size_bytes) {
  fence_compiler();
  if (size_bytes == 1 || !is_one_access(to, size_bytes)) {
#pragma unroll 1
    for (u32 byte = 0; byte < size_bytes; ++byte) {
      static_cast<volatile u8*>(to)[byte] = static_cast<u8>(bits >> 8 * byte);
    }
  } else if (size_bytes == 2) {
    *reinterpret_cast<volatile u16*>(to) = static_cast<u16>(bits);
  } else if (size_bytes == 4) {
    *reinterpret_cast<volatile u32*>(to) = static_cast<u32>(bits);
  } else {
    *reinterpret_cast<volatile u64*>(to) = bits;
  }
  fence_compiler();
}

// Of an aligned one in global memory.
__device__ __forceinline__ u64 load_value_acquire(const u8* from, u32 size_bytes) {
  if (size_bytes == 8) {
    return load_acquire(reinterpret_cast<const u64*>(from));
  }
  u32 bits;
  if (size_bytes == 1) {
    asm volatile("ld.acquire.sys.global.u8 %0, [%1];" : "=r"(bits) : "l"(in_global(from)) : "memory");
  } else if (size_bytes == 2) {
    asm volatile("ld.acquire.sys.global.u16 %0, [%1];" : "=r"(bits) : "l"(in_global(from)) : "memory");
  } else {
    bits = load_acquire(reinterpret_cast<const u32*>(from));
  }
  return bits;
}

__device__ __forceinline__ u64 load_value(const u8* from, u32 size_bytes) {
  u64 bits = 0;
  fence_compiler();
  if (size_bytes == 1 || !is_one_access(from, size_bytes)) {
#pragma unroll 1
    for (u32 byte = 0; byte < size_bytes; ++byte) {
      bits |= static_cast<u64>(static_cast<const volatile u8*>(from)[byte]) << 8 * byte;
    }
  } else if (size_bytes == 2) {
    bits = *reinterpret_cast<const volatile u16*>(from);
  } else if (size_bytes == 4) {
    bits = *reinterpret_cast<const volatile u32*>(from);
  } else {
    bits = *reinterpret_cast<const volatile u64*>(from);
  }
  fence_compiler();
  return bits;
}

}  // namespace weft::device::detail
