#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <type_traits>
#include <vector>

namespace weft::gpusim::test {

inline void check(cudaError_t error) {
  EXPECT_STREQ(cudaGetErrorName(error), "cudaSuccess");
}

inline void check(CUresult result) {
  EXPECT_EQ(result, CUDA_SUCCESS);
}

inline CUdeviceptr address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

template <class T>
std::vector<T> download(const T* data, std::size_t count) {
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDefault));
  return values;
}

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& values) : count_(values.size()) {
    check(cudaMalloc(&data_, count_ * sizeof(T)));
    check(cudaMemcpy(data_, values.data(), count_ * sizeof(T), cudaMemcpyDefault));
  }
  explicit DeviceArray(std::size_t count) : DeviceArray(std::vector<T>(count)) {}
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  T* data() const { return static_cast<T*>(data_); }
  std::vector<T> read() const { return download(data(), count_); }

 private:
  void* data_ = nullptr;
  std::size_t count_;
};

struct Shape {
  dim3 grid;
  dim3 block;
  cudaStream_t stream = nullptr;
  std::size_t shared_bytes = 0;
};

template <class... Parameters>
cudaError_t launch(void (*kernel)(Parameters...), Shape shape,
                   std::type_identity_t<Parameters>... arguments) {
  void* pointers[] = {static_cast<void*>(&arguments)...};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), shape.grid, shape.block, pointers,
                          shape.shared_bytes, shape.stream);
}

}  // namespace weft::gpusim::test
