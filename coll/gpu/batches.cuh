#pragma once

// The two loops of all algorithms, which a block's threads share. A thread issues a batch of loads before it
// uses the first, and the next operand's before it combines.

#include "coll/gpu/combine.cuh"
#include "coll/gpu/narrow.cuh"

namespace weft::coll::gpu {

// One vector of a chunk.
struct Place {
  int rank;              // that the chunk is for, or from
  std::uint32_t offset;  // in the chunk
  std::size_t index;     // in the caller's part
  bool exists;
};

template <std::uint32_t kBatch, class Visit>
__device__ void for_each_in(const Place (&batch)[kBatch], Visit visit) {
#pragma unroll
  for (std::uint32_t item = 0; item < kBatch; ++item) {
    if (batch[item].exists) {
      visit(item, batch[item]);
    }
  }
}

// `locate(chunk, offset)` gives a Place, for the first `chunks` chunks.
template <std::uint32_t kBatch, class Locate, class Visit>
__device__ void for_each_batch(const KernelArguments& call, std::uint32_t chunks, Locate locate,
                               Visit visit) {
#pragma unroll 1
  for (std::uint32_t first = threadIdx.x; first < chunks << call.chunk_shift;
       first += kBatch * kBlockThreads) {
    Place batch[kBatch] = {};
#pragma unroll
    for (std::uint32_t item = 0; item < kBatch; ++item) {
      const std::uint32_t number = first + item * kBlockThreads;
      if (const std::uint32_t chunk = number >> call.chunk_shift; chunk < chunks) {
        batch[item] = locate(static_cast<int>(chunk), number - (chunk << call.chunk_shift));
      }
    }
    visit(batch);
  }
}

template <class Locate, class Load, class Store>
__device__ void copy_chunks(const KernelArguments& call, int chunks, Locate locate, Load load, Store store) {
  constexpr std::uint32_t kBatch = 4;
  for_each_batch<kBatch>(call, chunks, locate, [&](const Place(&batch)[kBatch]) {
    Vector values[kBatch] = {};
    for_each_in(batch, [&](std::uint32_t item, const Place& place) { values[item] = load(place); });
    for_each_in(batch, [&](std::uint32_t item, const Place& place) { store(place, values[item]); });
  });
}

template <class Accumulator, std::uint32_t kBatch, class Locate, class Operand, class Store>
__device__ void fold_in(const KernelArguments& call, int first, int end, Locate locate, Operand operand,
                        Store store) {
  for_each_batch<kBatch>(call, 1, locate, [&](const Place(&batch)[kBatch]) {
    Accumulator results[kBatch];
    Vector values[kBatch] = {};
    for_each_in(batch, [&](std::uint32_t item, const Place& place) { values[item] = operand(first, place); });
#pragma unroll 1
    for (int number = first; number < end; ++number) {
      Vector next[kBatch] = {};
      if (number + 1 < end) {
        for_each_in(batch,
                    [&](std::uint32_t item, const Place& place) { next[item] = operand(number + 1, place); });
      }
      for_each_in(batch, [&](std::uint32_t item, const Place&) {
        if (number == first) {
          results[item].start(values[item], call.arithmetic);
        } else {
          results[item].add(values[item], call.arithmetic);
        }
      });
      memcpy(values, next, sizeof(values));
    }
    for_each_in(batch, [&](std::uint32_t item, const Place& place) {
      store(place, results[item].finish(call.arithmetic));
    });
  });
}

// Combines one chunk of the operands in [first, end), from left to right.
template <std::uint32_t kBatch = 4, class Locate, class Operand, class Store>
__device__ void fold_chunk(const KernelArguments& call, int first, int end, Locate locate, Operand operand,
                           Store store) {
  if (call.arithmetic.narrow == NarrowFloat::kNone) {
    fold_in<PlainAccumulator, kBatch>(call, first, end, locate, operand, store);
  } else if (size_of(call.arithmetic.narrow) == 2) {
    fold_in<Float16Accumulator, kBatch>(call, first, end, locate, operand, store);
  } else {
    fold_in<Float8Accumulator, 1>(call, first, end, locate, operand, store);  // 16 registers each
  }
}

// How many rounds the grid takes for `size_bytes`, if a block takes `chunks` chunks in each.
__device__ inline std::uint32_t rounds_for(const KernelArguments& call, std::size_t size_bytes, int chunks) {
  const std::size_t round_bytes = (kVectorBytes * gridDim.x * chunks) << call.chunk_shift;
  return size_bytes <= round_bytes ? 1 : static_cast<std::uint32_t>((size_bytes - 1) / round_bytes + 1);
}

// The index of the first vector of one of those chunks.
__device__ inline std::size_t chunk_start(const KernelArguments& call, std::uint32_t round, int chunks,
                                          int chunk) {
  return ((std::size_t{round} * gridDim.x + blockIdx.x) * chunks + chunk) << call.chunk_shift;
}

}  // namespace weft::coll::gpu
