#include "tests/gpusim/runtime/call.h"

#include <array>
#include <mutex>
#include <utility>

#include "tests/gpusim/common/error_names.h"
#include "tests/gpusim/common/machine.h"

namespace weft::gpusim::runtime {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local int last_selected_device = 0;

}  // namespace

cudaError_t record(CUresult result) {
  const auto error = static_cast<cudaError_t>(result);
  if (error != cudaSuccess && error != cudaErrorNotReady) {
    last_error = error;
  }
  return error;
}

cudaError_t call(const std::function<CUresult()>& body) {
  const CUresult result = cuInit(0);
  return record(result == CUDA_SUCCESS ? body() : result);
}

cudaError_t call_in_context(const std::function<CUresult()>& body) {
  return call([&] {
    CUdevice device = 0;
    const CUresult result =
        cuCtxGetDevice(&device) == CUDA_SUCCESS ? CUDA_SUCCESS : select_device(last_selected_device);
    return result == CUDA_SUCCESS ? body() : result;
  });
}

// The runtime holds one reference to each context that it has used.
CUresult retain_context(int device, CUcontext* context) {
  static std::mutex mutex;
  static std::array<bool, kMostDevices> is_retained{};
  const std::lock_guard lock(mutex);
  const CUresult result = cuDevicePrimaryCtxRetain(context, device);
  if (result == CUDA_SUCCESS && std::exchange(is_retained[device], true)) {
    return cuDevicePrimaryCtxRelease(device);
  }
  return result;
}

CUresult select_device(int device) {
  CUcontext context = nullptr;
  if (const CUresult result = retain_context(device, &context); result != CUDA_SUCCESS) {
    return result;
  }
  last_selected_device = device;
  return cuCtxSetCurrent(context);
}

int selected_device() {
  CUdevice device = 0;
  return cuCtxGetDevice(&device) == CUDA_SUCCESS ? device : last_selected_device;
}

}  // namespace weft::gpusim::runtime

using namespace weft::gpusim;

cudaError_t cudaGetLastError() {
  return std::exchange(runtime::last_error, cudaSuccess);
}

cudaError_t cudaPeekAtLastError() {
  return runtime::last_error;
}

const char* cudaGetErrorName(cudaError_t error) {
  const ErrorName* known = find_error_name(error);
  return known != nullptr ? known->name : "unknown error code";
}

const char* cudaGetErrorString(cudaError_t error) {
  const ErrorName* known = find_error_name(error);
  return known != nullptr ? known->words : cudaGetErrorName(error);
}
