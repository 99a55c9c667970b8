// Copies between any memory that a kernel reaches, of any size and alignment. All but the edges of the
// destination is written 16 bytes at a time, and no byte outside the source is read.

#pragma once

#include "weft/device/memory.cuh"

namespace weft::device::detail {

constexpr u32 kVectorBytes = 16;

struct alignas(kVectorBytes) Vector {
  u32 words[4];
};

// A source that starts `shift_bits` into a word. Unless that is 0, a vector touches five words.
struct ShiftedVectors {
  __device__ __forceinline__ Vector operator[](u64 index) const {
    const u32* from = words + 4 * index;
    const u32 fifth = shift_bits != 0 ? from[4] : 0;
    return {{__funnelshift_r(from[0], from[1], shift_bits), __funnelshift_r(from[1], from[2], shift_bits),
             __funnelshift_r(from[2], from[3], shift_bits), __funnelshift_r(from[3], fifth, shift_bits)}};
  }

  const u32* words;
  u32 shift_bits;
};

// Several loads go out before the first store, which the compiler would not dare: the two might overlap.
template <u32 kInFlight, class Source, class Index>
__device__ __forceinline__ void copy_vectors(Vector* to, Source from, Index count, u32 thread,
                                             Index threads) {
  Index index = thread;
#pragma unroll 1
  for (; index + (kInFlight - 1) * threads < count; index += kInFlight * threads) {
    Vector loaded[kInFlight];
#pragma unroll
    for (u32 step = 0; step < kInFlight; ++step) {
      loaded[step] = from[index + step * threads];
    }
#pragma unroll
    for (u32 step = 0; step < kInFlight; ++step) {
      to[index + step * threads] = loaded[step];
    }
  }
#pragma unroll 1
  for (; kInFlight > 1 && index < count; index += threads) {
    to[index] = from[index];
  }
}

template <class Unit>
__device__ __forceinline__ void copy_edge_units(u8* to, const u8* from, u32 edge_bytes, u32 head_bytes,
                                                u64 body_bytes, u32 thread, u32 threads) {
#pragma unroll 1
  for (u32 unit = thread; unit < edge_bytes / sizeof(Unit); unit += threads) {
    const u32 byte = unit * sizeof(Unit);
    const u64 place = byte < head_bytes ? byte : byte + body_bytes;
    *reinterpret_cast<Unit*>(to + place) = *reinterpret_cast<const Unit*>(from + place);
  }
}

// What lies before and after the body.
__device__ __forceinline__ void copy_edges(u8* to, const u8* from, u64 size_bytes, u32 head_bytes,
                                           u64 body_bytes, u32 thread, u32 threads) {
  const u32 edge_bytes = static_cast<u32>(size_bytes - body_bytes);
  if ((address_of(to) | address_of(from) | size_bytes) % sizeof(u32) == 0) {
    copy_edge_units<u32>(to, from, edge_bytes, head_bytes, body_bytes, thread, threads);
  } else {
    copy_edge_units<u8>(to, from, edge_bytes, head_bytes, body_bytes, thread, threads);
  }
}

// The share of one among `threads` threads. It synchronises nothing.
template <u32 kInFlight = 4>
__device__ __forceinline__ void copy(u8* to, const u8* from, u64 size_bytes, u32 thread, u32 threads) {
  // Of the body's source, from the start of its word.
  const u32 shift_bytes = (address_of(from) - address_of(to)) % sizeof(u32);
  u32 head_bytes = (0 - address_of(to)) % kVectorBytes;
  if (head_bytes < shift_bytes) {
    head_bytes += kVectorBytes;
  }
  const u32 margin_bytes = head_bytes + (0 - shift_bytes) % sizeof(u32);
  const u64 vectors = size_bytes > margin_bytes ? (size_bytes - margin_bytes) / kVectorBytes : 0;

  fence_compiler();  // the program knows these bytes by other types
  copy_edges(to, from, size_bytes, head_bytes, vectors * kVectorBytes, thread, threads);
  Vector* body = reinterpret_cast<Vector*>(to + head_bytes);
  const u8* source = from + head_bytes;
  if (address_of(source) % kVectorBytes == 0) {
    copy_vectors<kInFlight>(body, reinterpret_cast<const Vector*>(source), vectors, thread, u64{threads});
  } else {
    const ShiftedVectors shifted{reinterpret_cast<const u32*>(source - shift_bytes), 8 * shift_bytes};
    copy_vectors<(kInFlight + 1) / 2>(body, shifted, vectors, thread, u64{threads});
  }
  fence_compiler();
}

// Starts many trips over a link at once, with no registers to wait in.
__device__ __forceinline__ void prefetch(const u8* from, u32 size_bytes) {
  constexpr u32 kSectorBytes = 32;
#pragma unroll 1
  for (u32 byte = 0; byte < size_bytes; byte += kSectorBytes) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(in_global(from + byte)) : "memory");
  }
}

// A copy that needs few registers, for the rings. Its ends are aligned alike, modulo 16.
template <u32 kInFlight>
__device__ __forceinline__ void copy_alike(u8* to, const u8* from, u32 size_bytes, u32 thread, u32 threads) {
  const u32 head_bytes = least<u32>((0 - address_of(to)) % kVectorBytes, size_bytes);
  const u32 body_bytes = (size_bytes - head_bytes) / kVectorBytes * kVectorBytes;
  fence_compiler();
  copy_edges(to, from, size_bytes, head_bytes, body_bytes, thread, threads);
  copy_vectors<kInFlight>(reinterpret_cast<Vector*>(to + head_bytes),
                          reinterpret_cast<const Vector*>(from + head_bytes), body_bytes / kVectorBytes,
                          thread, threads);
  fence_compiler();
}

}  // namespace weft::device::detail
