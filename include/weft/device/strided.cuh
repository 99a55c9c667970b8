// Strided puts and gets, on both paths.

#pragma once

#include "weft/device/access.cuh"

namespace weft::device::detail {

// From the first element of a strided access to the end of its last.
__device__ __forceinline__ u64 remote_extent(const Strides& strides) {
  if (strides.count == 0 || strides.run == 0) {
    return 0;
  }
  const u64 last_start = saturating_product(strides.count - 1, strides.remote_stride);
  return last_start > kTooLarge - strides.run ? kTooLarge : last_start + strides.run;
}

// The threads split into crews that are just wide enough for a run.
template <class T>
__device__ __forceinline__ void copy_runs(const Place& place, Direction direction, T* local,
                                          const Strides& strides, u32 thread, u32 threads) {
  const u64 run_bytes = strides.run * sizeof(T);
  const u32 width =
      run_bytes < kVectorBytes ? 1 : static_cast<u32>(least<u64>(run_bytes / kVectorBytes, threads));
  const u32 crews = threads / width;
  const u32 crew = thread / width;
#pragma unroll 1
  for (u64 run = crew; crew < crews && run < strides.count; run += crews) {
    u8* here = reinterpret_cast<u8*>(local + run * strides.local_stride);
    u8* there = place.address() + run * strides.remote_stride * sizeof(T);
    const bool puts = direction == Direction::kPut;
    copy(puts ? there : here, puts ? here : there, run_bytes, thread % width, width);
  }
}

// Consecutive runs go to different warps, where the group has several.
__device__ __forceinline__ u32 first_run_of(u32 thread, u32 threads) {
  if (threads % kWarpThreads != 0) {
    return thread;
  }
  return thread % kWarpThreads * (threads / kWarpThreads) + thread / kWarpThreads;
}

// Each run is one thread's transfer. The others of its warp come along, with nothing, to help it copy.
template <class T>
__device__ __forceinline__ bool request_runs(const Place& place, Direction direction, T* local,
                                             const Strides& strides, u32 thread, u32 threads) {
  const u64 head = place.head() | choose_operation(place.region, direction, Completion::kOnReturn,
                                                   reinterpret_cast<u8*>(local), strides.run * sizeof(T));
#pragma unroll 1
  for (u64 done = 0; done < strides.count; done += threads) {
    forget(done);  // or each product below would be a counter of its own, in two more registers
    const u64 run = done + first_run_of(thread, threads);
    u64 remote_start = run * strides.remote_stride;
    u64 size = run < strides.count ? strides.run : 0;
    forget(remote_start);
    forget(size);
    if (!transfer(place.endpoint, head, place.offset_bytes + remote_start * sizeof(T),
                  reinterpret_cast<u8*>(local + run * strides.local_stride), size * sizeof(T), 0, 1)) {
      return false;
    }
  }
  return true;
}

template <class T, class Group>
__device__ __forceinline__ bool transfer_strided(const Group& group, const abi::WindowHandle& window,
                                                 Direction direction, Rank target, Size offset, T* local,
                                                 const Strides& strides) {
  const Call call = direction == Direction::kPut ? Call::kPut : Call::kGet;
  Place place;
  if (!find_place<T>(window, call, target, offset, remote_extent(strides), {}, place)) {
    return false;
  }
  group.sync();
  if (strides.run == 0) {
    return true;
  }
  if (!place.is_mapped()) {
    return agree(group, place.endpoint,
                 request_runs(place, direction, local, strides, rank_in(group), size_of(group)));
  }
  copy_runs(place, direction, local, strides, rank_in(group), size_of(group));
  group.sync();
  return true;
}

}  // namespace weft::device::detail
