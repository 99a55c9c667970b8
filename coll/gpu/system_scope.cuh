#pragma once

// Accesses that another GPU, or the host, takes part in. There is no read-modify-write, which PCIe lacks.

#include "coll/gpu/vector.cuh"
#include "device/system_scope.cuh"

namespace weft::coll::gpu {

using device::load_acquire;
using device::store_release;

// Each of the two words is indivisible; the pair is not.
__device__ inline void store_relaxed(Vector* to, Vector words) {
  asm volatile("st.relaxed.sys.v2.u64 [%0], {%1, %2};"
               :
               : "l"(to), "l"(words.low), "l"(words.high)
               : "memory");
}

__device__ inline Vector load_relaxed(const Vector* from) {
  Vector words;
  asm volatile("ld.relaxed.sys.v2.u64 {%0, %1}, [%2];"
               : "=l"(words.low), "=l"(words.high)
               : "l"(from)
               : "memory");
  return words;
}

__device__ inline std::uint32_t load_relaxed(const std::uint32_t* from) {
  std::uint32_t value;
  asm volatile("ld.relaxed.sys.u32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
  return value;
}

// Spins until `done()`. False if the host has given up: a trap would end CUDA for the whole process.
template <class Done>
__device__ inline bool spin_until(const KernelArguments& call, Done done) {
  constexpr std::uint32_t kSpinsPerAbortCheck = 1024;  // the check crosses PCIe
#pragma unroll 1
  for (std::uint32_t spins = 1; !done(); ++spins) {
    if (spins % kSpinsPerAbortCheck == 0 && load_relaxed(call.abort) != 0) {
      return false;
    }
  }
  return true;
}

__device__ inline Control& control_of(const KernelArguments& call, int rank) {
  return *reinterpret_cast<Control*>(call.scratch[rank]);
}

// The rank `distance` places ahead. Ranks that all count up from 1 write to different peers at a time.
__device__ inline int rank_ahead(const KernelArguments& call, int distance) {
  const int rank = call.rank + distance;
  return rank < call.ranks ? rank : rank - call.ranks;
}

}  // namespace weft::coll::gpu
