#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/atomic>

#include "tests/gpusim/conformance/library_kernels.h"

namespace weft::gpusim::test {

namespace groups = cooperative_groups;

__global__ void rotate_across_grid(int* ring, int rounds) {
  const groups::grid_group grid = groups::this_grid();
  for (int round = 0; round < rounds; ++round) {
    const int value = ring[(grid.thread_rank() + blockDim.x + 1) % grid.size()];
    grid.sync();
    ring[grid.thread_rank()] = value;
    grid.sync();
  }
}

__global__ void use_groups(const int* values, GroupTotals* totals) {
  __shared__ int staged[kGroupThreads];
  const groups::thread_block block = groups::this_thread_block();
  groups::memcpy_async(block, staged, values + blockIdx.x * kGroupThreads, sizeof staged);
  groups::wait(block);
  const int value = staged[kGroupThreads - 1 - threadIdx.x];

  const auto tile = groups::tiled_partition<64>(block);
  const int sum = groups::reduce(tile, value, groups::plus<int>());
  if (tile.thread_rank() == 0) {
    cuda::atomic_ref<int, cuda::thread_scope_device>(totals->sum).fetch_add(sum);
  }
  if (value % 2 != 0) {
    const groups::coalesced_group odd = groups::coalesced_threads();
    if (odd.thread_rank() == 0) {
      atomicAdd(&totals->count_of_odd, static_cast<int>(odd.size()));
    }
  }
  cuda::atomic_ref<int, cuda::thread_scope_system>(totals->largest)
      .fetch_max(value, cuda::memory_order_relaxed);
  if (threadIdx.x == 0) {
    atomicAdd(reinterpret_cast<__half2*>(&totals->half_pair), __floats2half2_rn(1, 2));
    atomicAdd(reinterpret_cast<__half*>(&totals->half), __float2half(1));
    atomicAdd(reinterpret_cast<__nv_bfloat16*>(&totals->bfloat), __float2bfloat16(1));
  }
}

}  // namespace weft::gpusim::test
