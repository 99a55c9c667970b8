#include <algorithm>
#include <bit>

#include "tests/gpusim/runtime/call.h"

namespace weft::gpusim::runtime {
namespace {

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

}  // namespace weft::gpusim::runtime

using namespace weft::gpusim::runtime;

cudaError_t cudaMalloc(void** pointer, std::size_t size_bytes) {
  return allocate(pointer, size_bytes, [&](CUdeviceptr* base) { return cuMemAlloc(base, size_bytes); });
}

cudaError_t cudaMallocPitch(void** pointer, std::size_t* pitch, std::size_t row_bytes, std::size_t rows) {
  return allocate(pointer, std::min(row_bytes, rows), [&](CUdeviceptr* base) {
    return cuMemAllocPitch(base, pitch, row_bytes, rows, sizeof(float));
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* result, cudaExtent extent) {
  std::size_t rows = 0;
  if (result == nullptr || __builtin_mul_overflow(extent.height, extent.depth, &rows)) {
    return record(CUDA_ERROR_INVALID_VALUE);
  }
  *result = {.xsize = extent.width, .ysize = extent.height};
  return cudaMallocPitch(&result->ptr, &result->pitch, extent.width, rows);
}

cudaError_t cudaMallocManaged(void** pointer, std::size_t size_bytes, unsigned flags) {
  return allocate(pointer, size_bytes,
                  [&](CUdeviceptr* base) { return cuMemAllocManaged(base, size_bytes, flags); });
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

cudaError_t cudaMemPrefetchAsync(const void* pointer, std::size_t size_bytes, cudaMemLocation location,
                                 unsigned flags, cudaStream_t stream) {
  return forward(cuMemPrefetchAsync, address(pointer), size_bytes, std::bit_cast<CUmemLocation>(location),
                 flags, stream);
}

cudaError_t cudaMemAdvise(const void* pointer, std::size_t size_bytes, cudaMemoryAdvise advice,
                          cudaMemLocation location) {
  return forward(cuMemAdvise, address(pointer), size_bytes, static_cast<CUmem_advise>(advice),
                 std::bit_cast<CUmemLocation>(location));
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
