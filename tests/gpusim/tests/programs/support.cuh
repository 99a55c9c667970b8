#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "tests/gpusim/counters.h"

namespace weft::gpusim::programs {

using Programs = std::map<std::string, void (*)()>;

Programs graph_programs();
Programs hang_programs();
Programs memory_programs();
Programs multicast_programs();
Programs pair_programs();
Programs per_thread_programs();
Programs rdma_programs();

inline void expect(bool condition, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!condition) {
    std::fprintf(stderr, "%s:%d: unexpected; the last error is %s\n", file, line,
                 cudaGetErrorName(cudaGetLastError()));
    std::_Exit(1);
  }
}

// Takes the runtime's errors and the driver's.
inline void check(int error, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  expect(error == 0, file, line);
}

inline void print(int error) {
  std::puts(cudaGetErrorName(static_cast<cudaError_t>(error)));
}

inline CUdeviceptr address(const volatile void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  return event;
}

inline int* pinned_word() {
  int* word = nullptr;
  check(cudaMallocHost(&word, sizeof(int)));
  *word = 0;
  return word;
}

inline int* device_words(std::size_t count = 1) {
  int* words = nullptr;
  check(cudaMalloc(&words, count * sizeof(int)));
  check(cudaMemset(words, 0, count * sizeof(int)));
  check(cudaDeviceSynchronize());
  return words;
}

inline int read(const int* word) {
  int value = 0;
  check(cudaMemcpy(&value, word, sizeof value, cudaMemcpyDefault));
  return value;
}

__global__ void set_word(volatile int* word, int value);
__global__ void add_to_word(int* word, int value);
__global__ void wait_for_word(const volatile int* word);

// So that their first launches wait for nothing.
void load_kernels();

}  // namespace weft::gpusim::programs
