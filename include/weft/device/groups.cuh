// Groups of threads. Those of cooperative_groups.h are known by their members, so that header is not needed.
// Any other type is a group if it has thread_rank(), size(), sync() and all(predicate).

#pragma once

#include "weft/device/memory.cuh"

namespace weft::device::detail {

// One thread.
struct Alone {
  __device__ u32 thread_rank() const { return 0; }
  __device__ u32 size() const { return 1; }
  __device__ void sync() const {}
  __device__ bool all(bool predicate) const { return predicate; }
};

struct Block {
  __device__ u32 thread_rank() const {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  __device__ u32 size() const { return blockDim.x * blockDim.y * blockDim.z; }
  __device__ void sync() const { __syncthreads(); }
  __device__ bool all(bool predicate) const { return __syncthreads_and(predicate) != 0; }
};

// The lanes of a warp that happen to be at one place, and work for one endpoint. They may be in different
// calls and groups. How many they are matters only for speed.
class Lanes {
 public:
  __device__ __forceinline__ explicit Lanes(const Endpoint* endpoint)
      : mask_(__match_any_sync(__activemask(), address_of(endpoint))) {}

  // Those of a ballot that come before this lane.
  __device__ __forceinline__ static u32 count_before(u32 ballot) {
    u32 earlier;
    asm volatile("mov.u32 %0, %%lanemask_lt;" : "=r"(earlier));
    return __popc(ballot & earlier);
  }
  __device__ __forceinline__ static int first_of(u32 ballot) { return __ffs(static_cast<int>(ballot)) - 1; }

  __device__ __forceinline__ u32 thread_rank() const { return count_before(mask_); }
  __device__ __forceinline__ u32 size() const { return __popc(mask_); }
  __device__ __forceinline__ void sync() const { __syncwarp(mask_); }
  __device__ __forceinline__ u32 ballot(bool predicate) const { return __ballot_sync(mask_, predicate); }
  __device__ __forceinline__ bool any(bool predicate) const { return __any_sync(mask_, predicate) != 0; }

  template <class T>
  __device__ __forceinline__ T value_of(int lane, T value) const {
    return __shfl_sync(mask_, value, lane);
  }
  template <class T>
  __device__ __forceinline__ T value_of_first(T value) const {
    return value_of(first_of(mask_), value);
  }

 private:
  u32 mask_;
};

template <class Group>
__device__ __forceinline__ u32 rank_in(const Group& group) {
  return static_cast<u32>(group.thread_rank());
}

template <class Group>
__device__ __forceinline__ u32 size_of(const Group& group) {
  return static_cast<u32>(group.size());
}

template <class T>
__device__ const T& some();

template <class Group, class = void>
inline constexpr bool kCanVote = false;
template <class Group>
inline constexpr bool kCanVote<Group, decltype(void(some<Group>().all(1)))> = true;

template <class Group, class = void>
inline constexpr bool kIsBlock = false;
template <class Group>
inline constexpr bool kIsBlock<Group, decltype(void(some<Group>().group_index()))> = true;

template <class Group, class = void>
inline constexpr bool kIsGrid = false;
template <class Group>
inline constexpr bool kIsGrid<Group, decltype(void(some<Group>().is_valid()))> = true;

// The address of a cooperative launch's barrier, which no other running grid has.
__device__ __forceinline__ u64 name_of_grid() {
  u32 high;
  u32 low;
  asm("mov.u32 %0, %%envreg1;" : "=r"(high));
  asm("mov.u32 %0, %%envreg2;" : "=r"(low));
  return static_cast<u64>(high) << 32 | low;
}

// A grid's barrier carries no vote. Endpoint::failed cannot stand in for one, as another kernel may set it
// while the threads read it. So those that have failed put their grid's name in a word, for one round.
template <class Grid>
__device__ __forceinline__ bool agree_in_grid(const Grid& grid, Endpoint* endpoint, bool is_ok) {
  const u64 name = name_of_grid();
  if (!is_ok) {
    while (load_relaxed(&endpoint->grid_vote) != name) {
      atomicCAS(known_global(&endpoint->grid_vote), 0ULL, name);
    }
  }
  grid.sync();
  const bool are_ok = load_relaxed(&endpoint->grid_vote) != name;
  grid.sync();
  if (!are_ok) {
    if (grid.thread_rank() == 0) {
      store_relaxed(&endpoint->grid_vote, 0);
    }
    grid.sync();
  }
  return are_ok;
}

// Synchronises a group, and tells all its threads whether all were fine.
template <class Group>
__device__ __forceinline__ bool agree(const Group& group, [[maybe_unused]] Endpoint* endpoint, bool is_ok) {
  if constexpr (kCanVote<Group>) {
    group.sync();  // a warp's vote orders no memory
    return group.all(is_ok) != 0;
  } else if constexpr (kIsGrid<Group>) {
    return agree_in_grid(group, endpoint, is_ok);
  } else {
    static_assert(kIsBlock<Group>,
                  "a group is a thread_block_tile, a coalesced_group, a thread_block or a grid_group");
    return Block{}.all(is_ok);
  }
}

}  // namespace weft::device::detail
