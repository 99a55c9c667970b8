// Stream-ordered allocation. The runtime's structures have the layout of the driver's.

#include "tests/gpusim/runtime/call.h"

using namespace weft::gpusim::runtime;

cudaError_t cudaMallocAsync(void** pointer, std::size_t size_bytes, cudaStream_t stream) {
  return allocate(pointer, size_bytes,
                  [&](CUdeviceptr* base) { return cuMemAllocAsync(base, size_bytes, stream); });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, std::size_t size_bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return allocate(pointer, size_bytes,
                  [&](CUdeviceptr* base) { return cuMemAllocFromPoolAsync(base, size_bytes, pool, stream); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return call_in_context(
      [&] { return pointer == nullptr ? CUDA_SUCCESS : cuMemFreeAsync(address(pointer), stream); });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return forward(cuDeviceGetDefaultMemPool, pool, device);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return forward(cuDeviceGetMemPool, pool, device);
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  return forward(cuDeviceSetMemPool, device, pool);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return forward(cuMemPoolCreate, pool, reinterpret_cast<const CUmemPoolProps*>(properties));
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return forward(cuMemPoolDestroy, pool);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t least_bytes) {
  return forward(cuMemPoolTrimTo, pool, least_bytes);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return forward(cuMemPoolSetAttribute, pool, static_cast<CUmemPool_attribute>(attribute), value);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return forward(cuMemPoolGetAttribute, pool, static_cast<CUmemPool_attribute>(attribute), value);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* grants, std::size_t count) {
  return forward(cuMemPoolSetAccess, pool, reinterpret_cast<const CUmemAccessDesc*>(grants), count);
}
