#include "tests/gpusim/tests/kernels.h"

namespace weft::gpusim::test {

constexpr unsigned kWholeWarp = 0xffffffff;

__device__ unsigned load_acquire(const unsigned* address) {
  unsigned value;
  asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

__device__ void store_release(unsigned* address, unsigned value) {
  asm volatile("st.release.sys.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

__device__ int thread_number() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void use_warp(const int* values, WarpResults* results) {
  const int value = values[threadIdx.x];
  WarpResults& result = results[threadIdx.x];
  result.from_lane_5 = __shfl_sync(kWholeWarp, value, 5);
  result.from_below = __shfl_up_sync(kWholeWarp, value, 3, 8);
  result.from_above = __shfl_down_sync(kWholeWarp, value, 3, 8);
  result.even_lane_sum = 0;
  if (threadIdx.x % 2 == 0) {
    for (int step = 0; step < value % 5; ++step) {
      __nanosleep(1);
    }
    result.even_lane_sum = __reduce_add_sync(0x55555555, value);
  }
  __syncwarp();
  int sum = value;
  for (int distance = 16; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(kWholeWarp, sum, distance);
  }
  result.butterfly_sum = sum;
  result.odd_values = __ballot_sync(kWholeWarp, value % 2 != 0);
  result.same_remainder = __match_any_sync(kWholeWarp, value % 3);
  result.largest = __reduce_max_sync(kWholeWarp, value);
}

__global__ void use_block(const int* values, BlockResults* results) {
  __shared__ int count_of_odd;
  extern __shared__ int partial[];
  const int value = values[thread_number()];
  partial[threadIdx.x] = value;
  const int odd = __syncthreads_count(value % 2);
  if (threadIdx.x == blockDim.x - 1) {
    count_of_odd = odd;
  }
  const int any_is_zero = __syncthreads_or(value == 0);
  const int all_are_positive = __syncthreads_and(value > 0);
  for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
    if (threadIdx.x % (2 * distance) == 0 && threadIdx.x + distance < blockDim.x) {
      partial[threadIdx.x] += partial[threadIdx.x + distance];
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) {
    results[blockIdx.x] = {partial[0], count_of_odd, any_is_zero != 0, all_are_positive != 0};
  }
}

__global__ void use_atomics(const int* values, Totals* totals) {
  const int value = values[thread_number()];
  atomicAdd(&totals->sum, value);
  atomicMin(&totals->least, -value);
  atomicInc(&totals->wrapped, 9);
  atomicXor(&totals->bits, value);
  atomicAdd(&totals->float_sum, float(value));
  while (atomicCAS(&totals->lock, 0, 1) != 0) {
  }
  __threadfence();
  *static_cast<volatile int*>(&totals->locked_count) = *static_cast<volatile int*>(&totals->locked_count) + 1;
  __threadfence();
  atomicExch(&totals->lock, 0);
}

__global__ void number_threads(int* numbers) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int number =
      ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  numbers[number] = number;
}

__noinline__ __device__ int weigh(const Table& table, int row) {
  return table.weights[row] * table.rows[row][threadIdx.x];
}

__global__ void weigh_rows(const __grid_constant__ Table table, int rows, int* sums) {
  int sum = table.tag;
  for (int row = 0; row < rows; ++row) {
    sum += row % 2 == 0 ? weigh(table, row) : table.weights[row] * table.rows[row][threadIdx.x];
  }
  sums[threadIdx.x] = sum;
}

__global__ void count_down(unsigned* turn, int* order) {
  const unsigned mine = gridDim.x * blockDim.x - 1 - thread_number();
  while (load_acquire(turn) != mine) {
  }
  order[mine] = thread_number();
  store_release(turn, mine + 1);
}

__global__ void copy_when_set(const unsigned* flag, const unsigned* from, unsigned* to) {
  while (load_acquire(flag) == 0) {
    __nanosleep(100);
  }
  *to = *from;
}

__global__ void set_flag(unsigned* flag, unsigned value) {
  store_release(flag, value);
}

__global__ void exchange(unsigned* values, Packet* inbox, Packet* partner_inbox, unsigned rounds) {
  for (unsigned round = 1; round <= rounds; ++round) {
    const unsigned slot = round % 2 * blockDim.x + threadIdx.x;
    asm volatile("st.volatile.v2.u32 [%0], {%1, %2};" ::"l"(partner_inbox + slot), "r"(values[threadIdx.x]),
                 "r"(round));
    Packet packet;
    do {
      asm volatile("ld.volatile.v2.u32 {%0, %1}, [%2];"
                   : "=r"(packet.data), "=r"(packet.flag)
                   : "l"(inbox + slot));
    } while (packet.flag != round);
    values[threadIdx.x] += packet.data;
  }
}

__constant__ int primes[4] = {2, 3, 5, -7};
__constant__ int scale;
__device__ int scaled[4];

__global__ void scale_primes() {
  scaled[threadIdx.x] += primes[threadIdx.x] * scale;
}

const int* fill_device_variable(int factor) {
  cudaMemcpyToSymbol(scale, &factor, sizeof factor);
  scale_primes<<<1, 4>>>();
  void* address = nullptr;
  cudaGetSymbolAddress(&address, scaled);
  return static_cast<const int*>(address);
}

}  // namespace weft::gpusim::test
