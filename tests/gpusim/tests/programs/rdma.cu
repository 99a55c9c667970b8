// Data that a network card writes to the GPU, and a flag that tells a kernel of it.

#include "tests/gpusim/rdma.h"
#include "tests/gpusim/tests/programs/support.cuh"

namespace weft::gpusim::programs {
namespace {

// One stale read is enough, and a starved kernel may miss its chance.
constexpr int kRounds = 8;

struct Words {
  int* data = device_words();
  int* flag = device_words();
  volatile int* started = pinned_word();
  int* seen = pinned_word();
};

__global__ void read_after_flag(Words words) {
  *words.started = 1;
  while (*static_cast<volatile int*>(words.flag) == 0) {
  }
  __threadfence_system();
  *words.seen = *words.data;
}

__global__ void read_at_once(Words words) {
  *words.seen = *words.data;
}

void write_one(int* word) {
  const int one = 1;
  check(gpusim_rdma_write(address(word), &one, sizeof one));
}

// As CUDA tells a program to.
void flush_if_needed() {
  int ordering = 0;
  check(cuDeviceGetAttribute(&ordering, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING, 0));
  if (ordering < CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER) {
    check(cuFlushGPUDirectRDMAWrites(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                     CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER));
  }
}

Words start_reader() {
  const Words words;
  read_after_flag<<<1, 1, 0, new_stream()>>>(words);
  while (*words.started == 0) {
  }
  return words;
}

template <bool kFlushes>
void signal_a_running_kernel() {
  bool is_fresh = true;
  for (int round = 0; round < kRounds && is_fresh; ++round) {
    const Words words = start_reader();
    write_one(words.data);
    if (kFlushes) {
      flush_if_needed();
    }
    write_one(words.flag);
    check(cudaDeviceSynchronize());
    is_fresh = *words.seen == 1;
  }
  std::printf("%s after %s flush\n", is_fresh ? "fresh" : "stale",
              read_counters()->rdma_flushes == 0 ? "no" : "a");
}

void start_work_after_the_write() {
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, read_at_once));
  const Words for_kernel;
  const Words for_copy;
  const Words waiting = start_reader();
  const cudaStream_t stream = new_stream();
  write_one(for_kernel.data);
  write_one(for_copy.data);
  read_at_once<<<1, 1, 0, stream>>>(for_kernel);
  check(cudaMemcpyAsync(for_copy.seen, for_copy.data, sizeof(int), cudaMemcpyDefault, stream));
  check(cudaStreamSynchronize(stream));
  expect(*for_kernel.seen == 1 && *for_copy.seen == 1 && read_counters()->late_rdma_writes == 2);
  write_one(waiting.flag);
  check(cudaDeviceSynchronize());
}

}  // namespace

Programs rdma_programs() {
  return {
      {"rdma-flag", signal_a_running_kernel<false>},
      {"rdma-flush-flag", signal_a_running_kernel<true>},
      {"rdma-later-work", start_work_after_the_write},
  };
}

}  // namespace weft::gpusim::programs
