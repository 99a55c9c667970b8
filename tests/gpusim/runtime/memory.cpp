#include <bit>

#include "tests/gpusim/runtime/call.h"

namespace weft::gpusim::runtime {
namespace {

CUdeviceptr address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

// The runtime answers a request for no bytes with a null pointer.
cudaError_t allocate(void** pointer, std::size_t size_bytes,
                     const std::function<CUresult(CUdeviceptr*)>& body) {
  return call_in_context([&] {
    if (pointer == nullptr) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    CUdeviceptr base = 0;
    const CUresult result = size_bytes == 0 ? CUDA_SUCCESS : body(&base);
    *pointer = reinterpret_cast<void*>(base);
    return result;
  });
}

CUresult read_attributes(cudaPointerAttributes& attributes, const void* pointer) {
  unsigned type = 0;
  unsigned is_managed = 0;
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                 CU_POINTER_ATTRIBUTE_HOST_POINTER};
  void* values[] = {&type, &is_managed, &attributes.device, &attributes.devicePointer,
                    &attributes.hostPointer};
  const CUresult result = cuPointerGetAttributes(std::size(names), names, values, address(pointer));
  attributes.type = is_managed != 0 ? cudaMemoryTypeManaged : static_cast<cudaMemoryType>(type);
  return result;
}

}  // namespace
}  // namespace weft::gpusim::runtime

using namespace weft::gpusim::runtime;

cudaError_t cudaMalloc(void** pointer, std::size_t size_bytes) {
  return allocate(pointer, size_bytes, [&](CUdeviceptr* base) { return cuMemAlloc(base, size_bytes); });
}

cudaError_t cudaMallocManaged(void** pointer, std::size_t size_bytes, unsigned flags) {
  return allocate(pointer, size_bytes,
                  [&](CUdeviceptr* base) { return cuMemAllocManaged(base, size_bytes, flags); });
}

cudaError_t cudaMallocAsync(void** pointer, std::size_t size_bytes, cudaStream_t stream) {
  return allocate(pointer, size_bytes,
                  [&](CUdeviceptr* base) { return cuMemAllocAsync(base, size_bytes, stream); });
}

cudaError_t cudaHostAlloc(void** pointer, std::size_t size_bytes, unsigned flags) {
  return allocate(pointer, size_bytes, [&](CUdeviceptr* base) {
    void* start = nullptr;
    const CUresult result = cuMemHostAlloc(&start, size_bytes, flags);
    *base = address(start);
    return result;
  });
}

cudaError_t cudaMallocHost(void** pointer, std::size_t size_bytes) {
  return cudaHostAlloc(pointer, size_bytes, cudaHostAllocDefault);
}

cudaError_t cudaFree(void* pointer) {
  return call_in_context([&] { return cuMemFree(address(pointer)); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return call_in_context(
      [&] { return pointer == nullptr ? CUDA_SUCCESS : cuMemFreeAsync(address(pointer), stream); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return call_in_context([&] { return cuMemFreeHost(pointer); });
}

cudaError_t cudaHostRegister(void* pointer, std::size_t size_bytes, unsigned flags) {
  return call_in_context([&] { return cuMemHostRegister(pointer, size_bytes, flags); });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return call_in_context([&] { return cuMemHostUnregister(pointer); });
}

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* pointer, unsigned flags) {
  return allocate(device_pointer, 1,
                  [&](CUdeviceptr* base) { return cuMemHostGetDevicePointer(base, pointer, flags); });
}

cudaError_t cudaMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  return call_in_context([&] { return cuMemGetInfo(free_bytes, total_bytes); });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call([&] {
    return attributes != nullptr ? read_attributes(*attributes, pointer) : CUDA_ERROR_INVALID_VALUE;
  });
}

// With unified addresses the pointers decide the direction.
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size_bytes, cudaMemcpyKind /*kind*/) {
  return call_in_context([&] { return cuMemcpy(address(to), address(from), size_bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size_bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call_in_context([&] { return cuMemcpyAsync(address(to), address(from), size_bytes, stream); });
}

cudaError_t cudaMemset(void* pointer, int value, std::size_t size_bytes) {
  return call_in_context([&] { return cuMemsetD8(address(pointer), value, size_bytes); });
}

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t size_bytes, cudaStream_t stream) {
  return call_in_context([&] { return cuMemsetD8Async(address(pointer), value, size_bytes, stream); });
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return call_in_context(
      [&] { return cuIpcGetMemHandle(reinterpret_cast<CUipcMemHandle*>(handle), address(pointer)); });
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
  return allocate(pointer, 1, [&](CUdeviceptr* base) {
    return cuIpcOpenMemHandle(base, std::bit_cast<CUipcMemHandle>(handle), flags);
  });
}

cudaError_t cudaIpcCloseMemHandle(void* pointer) {
  return call_in_context([&] { return cuIpcCloseMemHandle(address(pointer)); });
}
