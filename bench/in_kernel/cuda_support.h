#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace weft::bench {

inline void check(cudaError_t outcome, const char* call) {
  if (outcome != cudaSuccess) {
    throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(outcome));
  }
}

struct FreeOnGpu {
  void operator()(void* memory) const { cudaFree(memory); }
};

template <class T>
using OnGpu = std::unique_ptr<T, FreeOnGpu>;

template <class T>
OnGpu<T> zeroed_on_gpu(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)), "cudaMalloc");
  OnGpu<T> owner(memory);
  check(cudaMemset(memory, 0, count * sizeof(T)), "cudaMemset");
  check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
  return owner;
}

}  // namespace weft::bench
