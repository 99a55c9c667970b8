// What the examples of communicating kernels have in common.

#pragma once

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

inline void check(cudaError_t result) {
  if (result != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(result));
  }
}

// Plain cudaMalloc memory, on device 0. `mpiexec --gpu-per-rank` makes that each rank's own.
template <class T>
class GpuArray {
 public:
  explicit GpuArray(const std::vector<T>& values) : size_(values.size()) {
    check(cudaMalloc(reinterpret_cast<void**>(&data_), size_ * sizeof(T)));
    check(cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
    check(cudaDeviceSynchronize());  // the copy may return before its data has landed
  }
  explicit GpuArray(std::size_t size) : GpuArray(std::vector<T>(size)) {}
  GpuArray(const GpuArray&) = delete;
  GpuArray& operator=(const GpuArray&) = delete;
  ~GpuArray() { cudaFree(data_); }

  T* data() const { return data_; }
  std::span<T> span() const { return {data_, size_}; }
  std::vector<T> to_host() const {
    std::vector<T> values(size_);
    check(cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  std::size_t size_;
};

// The command line has all of the sizes, or none.
inline std::vector<int> read_sizes(int argc, char** argv, const std::string& usage, std::vector<int> sizes) {
  constexpr long kLargest = 100000;
  const std::invalid_argument misuse("usage: " + usage + ", each from 1 to " + std::to_string(kLargest));
  if (argc != 1 && static_cast<std::size_t>(argc) != 1 + sizes.size()) {
    throw misuse;
  }
  for (int index = 1; index < argc; ++index) {
    char* end = nullptr;
    const long size = std::strtol(argv[index], &end, 10);
    if (size < 1 || size > kLargest || *end != '\0') {
      throw misuse;
    }
    sizes[index - 1] = static_cast<int>(size);
  }
  return sizes;
}

inline int report(const char* program, const std::exception& failure) {
  std::fprintf(stderr, "%s: %s\n", program, failure.what());
  return EXIT_FAILURE;
}
