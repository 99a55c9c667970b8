#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace weft::gpusim::test {

// The default of a parameter: where the call is.
struct CallSite {
  const char* file = __builtin_FILE();
  int line = __builtin_LINE();
};

// A failure is an exception, since these also serve where there is no GoogleTest.
inline void expect(bool holds, const std::string& complaint = "this does not hold", CallSite site = {}) {
  if (!holds) {
    throw std::runtime_error(site.file + (':' + std::to_string(site.line)) + ": " + complaint);
  }
}

inline void check(cudaError_t error, CallSite site = {}) {
  expect(error == cudaSuccess, cudaGetErrorName(error), site);
}

inline void check(CUresult result, CallSite site = {}) {
  expect(result == CUDA_SUCCESS, "driver error " + std::to_string(result), site);
}

inline CUdeviceptr address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, 0));
  return value;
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
  bool is_cooperative = false;
};

template <class... Parameters>
cudaError_t launch(void (*kernel)(Parameters...), Shape shape,
                   std::type_identity_t<Parameters>... arguments) {
  void* pointers[] = {static_cast<void*>(&arguments)...};
  const auto start = shape.is_cooperative ? cudaLaunchCooperativeKernel : cudaLaunchKernel;
  return start(reinterpret_cast<const void*>(kernel), shape.grid, shape.block, pointers, shape.shared_bytes,
               shape.stream);
}

}  // namespace weft::gpusim::test
