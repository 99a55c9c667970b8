#include "tests/gpusim/runtime/call.h"

namespace weft::gpusim::runtime {
namespace {

CUresult read_properties(cudaDeviceProp& properties, int device) {
  properties = {};
  if (const CUresult result = cuDeviceGetName(properties.name, sizeof properties.name, device);
      result != CUDA_SUCCESS) {
    return result;
  }
  const auto read = [&](auto& field, CUdevice_attribute attribute) {
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, device);
    field = value;
  };
  read(properties.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  read(properties.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  read(properties.multiProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  read(properties.warpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  read(properties.maxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  read(properties.maxThreadsPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  read(properties.maxBlocksPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  for (int axis = 0; axis < 3; ++axis) {
    read(properties.maxThreadsDim[axis],
         static_cast<CUdevice_attribute>(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis));
    read(properties.maxGridSize[axis],
         static_cast<CUdevice_attribute>(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis));
  }
  read(properties.sharedMemPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  read(properties.sharedMemPerBlockOptin, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  read(properties.sharedMemPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  read(properties.regsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  read(properties.regsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  read(properties.totalConstMem, CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY);
  read(properties.asyncEngineCount, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
  read(properties.concurrentKernels, CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS);
  read(properties.unifiedAddressing, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
  read(properties.canMapHostMemory, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY);
  read(properties.hostRegisterSupported, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED);
  read(properties.managedMemory, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
  read(properties.concurrentManagedAccess, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
  read(properties.cooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
  read(properties.memoryPoolsSupported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
  read(properties.ipcEventSupported, CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED);
  read(properties.pciBusID, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
  cuDeviceGetUuid(&properties.uuid, device);
  return cuDeviceTotalMem(&properties.totalGlobalMem, device);
}

cudaError_t with_peer_context(int peer, const std::function<CUresult(CUcontext)>& body) {
  return call_in_context([&] {
    CUcontext context = nullptr;
    const CUresult result = retain_context(peer, &context);
    return result == CUDA_SUCCESS ? body(context) : result;
  });
}

}  // namespace
}  // namespace weft::gpusim::runtime

using namespace weft::gpusim::runtime;

cudaError_t cudaDriverGetVersion(int* version) {
  return record(cuDriverGetVersion(version));
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return cudaDriverGetVersion(version);
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (count != nullptr) {
    *count = 0;
  }
  return call([&] { return cuDeviceGetCount(count); });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] { return select_device(device); });
}

// Host memory is always mapped.
cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return call([&] { return cuDevicePrimaryCtxSetFlags(selected_device(), flags & ~cudaDeviceMapHost); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return forward(cuCtxGetFlags, flags);
}

cudaError_t cudaGetDevice(int* device) {
  return call([&] { return cuDeviceGet(device, selected_device()); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call([&] {
    return properties != nullptr ? read_properties(*properties, device) : CUDA_ERROR_INVALID_VALUE;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return call(
      [&] { return cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(attribute), device); });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  return call([&] { return cuDeviceGetPCIBusId(text, length, device); });
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int source, int target) {
  return call([&] {
    return cuDeviceGetP2PAttribute(value, static_cast<CUdevice_P2PAttribute>(attribute), source, target);
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return call([&] { return cuDeviceCanAccessPeer(can_access, device, peer); });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return with_peer_context(peer, [&](CUcontext context) { return cuCtxEnablePeerAccess(context, flags); });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return with_peer_context(peer, cuCtxDisablePeerAccess);
}

cudaError_t cudaDeviceSynchronize() {
  return call_in_context(cuCtxSynchronize);
}

cudaError_t cudaDeviceReset() {
  return call([] { return cuDevicePrimaryCtxReset(selected_device()); });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* outcome) {
  return record(cuGetProcAddress(name, function, static_cast<int>(version), flags,
                                 reinterpret_cast<CUdriverProcAddressQueryResult*>(outcome)));
}
