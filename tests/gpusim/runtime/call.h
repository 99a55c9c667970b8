#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <functional>

// The runtime uses only the driver's public functions. The two share their handles and their error numbers.
namespace weft::gpusim::runtime {

// Keeps an error for cudaGetLastError, and returns it.
cudaError_t record(CUresult result);

// Runs the body of a runtime function once the driver is initialised.
cudaError_t call(const std::function<CUresult()>& body);

// The same with a context: the thread's current one, or else the primary one of its device.
cudaError_t call_in_context(const std::function<CUresult()>& body);

// For a call that is the driver's under another name.
template <class... Parameters, class... Arguments>
cudaError_t forward(CUresult (*function)(Parameters...), Arguments... arguments) {
  return call_in_context([&] { return function(arguments...); });
}

// Calls `use` with a kernel in the current context. The first such call loads it.
cudaError_t with_kernel(const void* host_function, const std::function<CUresult(CUfunction)>& use);

inline CUdeviceptr address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

// The runtime answers a request for no bytes with a null pointer.
cudaError_t allocate(void** pointer, std::size_t size_bytes,
                     const std::function<CUresult(CUdeviceptr*)>& body);

// Makes a device's primary context current, and starts it if need be.
CUresult select_device(int device);
CUresult retain_context(int device, CUcontext* context);
int selected_device();

}  // namespace weft::gpusim::runtime
