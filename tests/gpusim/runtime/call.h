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

// Makes a device's primary context current, and starts it if need be.
CUresult select_device(int device);
CUresult retain_context(int device, CUcontext* context);
int selected_device();

}  // namespace weft::gpusim::runtime
