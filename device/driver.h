#pragma once

#include <cuda.h>

#include <memory>
#include <string_view>

#include "host/base/status.h"

namespace weft::device {

// The functions of libcuda.so.1 that Weft calls. Only the inventory calls cuInit: a program that has GPU
// memory has called it, and any other program should not pay for it.
class Driver {
 private:
  void* library_;  // declared first, as the functions are looked up in it

 public:
  template <class Signature>
  class Function;

  // A function that an old driver lacks fails when it is called.
  template <class... Parameters>
  class Function<CUresult(Parameters...)> {
   public:
    Function(void* library, const char* name)
        : name_(name), address_(reinterpret_cast<CUresult (*)(Parameters...)>(find(library, name))) {}

    const char* name() const { return name_; }
    CUresult operator()(Parameters... arguments) const {
      return address_ != nullptr ? address_(arguments...) : CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER;
    }

   private:
    const char* name_;
    CUresult (*address_)(Parameters...);
  };

  // Null on a machine without the driver. The library is never unloaded.
  static std::unique_ptr<Driver> open();

  // Calls one of the functions below. A failure names the function and the cause.
  template <class Signature, class... Arguments>
  Status call(Function<Signature> Driver::*function, Arguments... arguments) const {
    return check((this->*function)(arguments...), (this->*function).name());
  }
  Status check(CUresult result, std::string_view what) const {
    return result == CUDA_SUCCESS ? Status() : failure(result, what);
  }

  Function<decltype(cuGetErrorName)> get_error_name{library_, "cuGetErrorName"};
  Function<decltype(cuGetErrorString)> get_error_string{library_, "cuGetErrorString"};
  Function<decltype(cuThreadExchangeStreamCaptureMode)> thread_exchange_stream_capture_mode{
      library_, "cuThreadExchangeStreamCaptureMode"};

  Function<decltype(cuInit)> init{library_, "cuInit"};
  Function<decltype(cuDeviceCanAccessPeer)> device_can_access_peer{library_, "cuDeviceCanAccessPeer"};
  Function<decltype(cuDeviceGetCount)> device_get_count{library_, "cuDeviceGetCount"};
  Function<decltype(cuDeviceGetName)> device_get_name{library_, "cuDeviceGetName"};
  Function<decltype(cuDeviceGetPCIBusId)> device_get_pci_bus_id{library_, "cuDeviceGetPCIBusId"};
  Function<decltype(cuDeviceGet)> device_get{library_, "cuDeviceGet"};
  Function<decltype(cuDeviceGetAttribute)> device_get_attribute{library_, "cuDeviceGetAttribute"};
  Function<decltype(cuDeviceGetP2PAttribute)> device_get_p2p_attribute{library_, "cuDeviceGetP2PAttribute"};
  Function<decltype(cuDeviceGetUuid_v2)> device_get_uuid{library_, "cuDeviceGetUuid_v2"};
  Function<decltype(cuDeviceTotalMem_v2)> device_total_mem{library_, "cuDeviceTotalMem_v2"};
  Function<decltype(cuDevicePrimaryCtxGetState)> device_primary_ctx_get_state{library_,
                                                                              "cuDevicePrimaryCtxGetState"};
  Function<decltype(cuDevicePrimaryCtxRelease_v2)> device_primary_ctx_release{library_,
                                                                              "cuDevicePrimaryCtxRelease_v2"};
  Function<decltype(cuDevicePrimaryCtxRetain)> device_primary_ctx_retain{library_,
                                                                         "cuDevicePrimaryCtxRetain"};

  Function<decltype(cuCtxEnablePeerAccess)> ctx_enable_peer_access{library_, "cuCtxEnablePeerAccess"};
  Function<decltype(cuCtxGetCurrent)> ctx_get_current{library_, "cuCtxGetCurrent"};
  Function<decltype(cuCtxGetDevice)> ctx_get_device{library_, "cuCtxGetDevice"};
  Function<decltype(cuCtxGetFlags)> ctx_get_flags{library_, "cuCtxGetFlags"};
  Function<decltype(cuCtxPopCurrent_v2)> ctx_pop_current{library_, "cuCtxPopCurrent_v2"};
  Function<decltype(cuCtxPushCurrent_v2)> ctx_push_current{library_, "cuCtxPushCurrent_v2"};
  Function<decltype(cuCtxSetCurrent)> ctx_set_current{library_, "cuCtxSetCurrent"};
  Function<decltype(cuCtxSynchronize)> ctx_synchronize{library_, "cuCtxSynchronize"};
  Function<decltype(cuCtxSetFlags)> ctx_set_flags{library_, "cuCtxSetFlags"};  // from CUDA 12.1

  Function<decltype(cuPointerGetAttributes)> pointer_get_attributes{library_, "cuPointerGetAttributes"};
  Function<decltype(cuPointerSetAttribute)> pointer_set_attribute{library_, "cuPointerSetAttribute"};
  Function<decltype(cuMemAlloc_v2)> mem_alloc{library_, "cuMemAlloc_v2"};
  Function<decltype(cuMemFree_v2)> mem_free{library_, "cuMemFree_v2"};
  Function<decltype(cuMemFreeHost)> mem_free_host{library_, "cuMemFreeHost"};
  Function<decltype(cuMemHostAlloc)> mem_host_alloc{library_, "cuMemHostAlloc"};
  Function<decltype(cuMemHostRegister_v2)> mem_host_register{library_, "cuMemHostRegister_v2"};
  Function<decltype(cuMemHostUnregister)> mem_host_unregister{library_, "cuMemHostUnregister"};
  Function<decltype(cuMemcpyAsync)> memcpy_async{library_, "cuMemcpyAsync"};
  Function<decltype(cuMemcpyPeerAsync)> memcpy_peer_async{library_, "cuMemcpyPeerAsync"};
  Function<decltype(cuMemHostGetDevicePointer_v2)> mem_host_get_device_pointer{
      library_, "cuMemHostGetDevicePointer_v2"};
  Function<decltype(cuFlushGPUDirectRDMAWrites)> flush_gpu_direct_rdma_writes{library_,
                                                                              "cuFlushGPUDirectRDMAWrites"};
  Function<decltype(cuMemsetD8Async)> memset_d8_async{library_, "cuMemsetD8Async"};

  Function<decltype(cuMemAllocAsync)> mem_alloc_async{library_, "cuMemAllocAsync"};
  Function<decltype(cuMemFreeAsync)> mem_free_async{library_, "cuMemFreeAsync"};

  // For the samples with which `weft info` tries each path.
  Function<decltype(cuMemAllocManaged)> mem_alloc_managed{library_, "cuMemAllocManaged"};
  Function<decltype(cuMemGetAllocationGranularity)> mem_get_allocation_granularity{
      library_, "cuMemGetAllocationGranularity"};
  Function<decltype(cuMemAddressReserve)> mem_address_reserve{library_, "cuMemAddressReserve"};
  Function<decltype(cuMemCreate)> mem_create{library_, "cuMemCreate"};
  Function<decltype(cuMemMap)> mem_map{library_, "cuMemMap"};
  Function<decltype(cuMemRelease)> mem_release{library_, "cuMemRelease"};
  Function<decltype(cuMemSetAccess)> mem_set_access{library_, "cuMemSetAccess"};

  // For switch reduction. Multicast objects are from CUDA 12.1.
  Function<decltype(cuMemAddressFree)> mem_address_free{library_, "cuMemAddressFree"};
  Function<decltype(cuMemExportToShareableHandle)> mem_export_to_shareable_handle{
      library_, "cuMemExportToShareableHandle"};
  Function<decltype(cuMemImportFromShareableHandle)> mem_import_from_shareable_handle{
      library_, "cuMemImportFromShareableHandle"};
  Function<decltype(cuMemUnmap)> mem_unmap{library_, "cuMemUnmap"};
  Function<decltype(cuMulticastAddDevice)> multicast_add_device{library_, "cuMulticastAddDevice"};
  Function<decltype(cuMulticastBindMem)> multicast_bind_mem{library_, "cuMulticastBindMem"};
  Function<decltype(cuMulticastCreate)> multicast_create{library_, "cuMulticastCreate"};
  Function<decltype(cuMulticastGetGranularity)> multicast_get_granularity{library_,
                                                                          "cuMulticastGetGranularity"};
  Function<decltype(cuMulticastUnbind)> multicast_unbind{library_, "cuMulticastUnbind"};

  Function<decltype(cuIpcCloseMemHandle)> ipc_close_mem_handle{library_, "cuIpcCloseMemHandle"};
  Function<decltype(cuIpcGetMemHandle)> ipc_get_mem_handle{library_, "cuIpcGetMemHandle"};
  Function<decltype(cuIpcOpenMemHandle_v2)> ipc_open_mem_handle{library_, "cuIpcOpenMemHandle_v2"};

  Function<decltype(cuStreamCreate)> stream_create{library_, "cuStreamCreate"};
  Function<decltype(cuStreamDestroy_v2)> stream_destroy{library_, "cuStreamDestroy_v2"};
  Function<decltype(cuStreamGetCaptureInfo_v3)> stream_get_capture_info{library_,
                                                                        "cuStreamGetCaptureInfo_v3"};
  Function<decltype(cuStreamGetCtx)> stream_get_ctx{library_, "cuStreamGetCtx"};
  Function<decltype(cuStreamGetId)> stream_get_id{library_, "cuStreamGetId"};
  Function<decltype(cuStreamQuery)> stream_query{library_, "cuStreamQuery"};
  Function<decltype(cuStreamSynchronize)> stream_synchronize{library_, "cuStreamSynchronize"};
  Function<decltype(cuStreamUpdateCaptureDependencies_v2)> stream_update_capture_dependencies{
      library_, "cuStreamUpdateCaptureDependencies_v2"};
  Function<decltype(cuStreamWaitEvent)> stream_wait_event{library_, "cuStreamWaitEvent"};
  Function<decltype(cuStreamWriteValue64_v2)> stream_write_value_64{library_, "cuStreamWriteValue64_v2"};
  Function<decltype(cuEventCreate)> event_create{library_, "cuEventCreate"};
  Function<decltype(cuEventDestroy_v2)> event_destroy{library_, "cuEventDestroy_v2"};
  Function<decltype(cuEventQuery)> event_query{library_, "cuEventQuery"};
  Function<decltype(cuEventRecord)> event_record{library_, "cuEventRecord"};

  Function<decltype(cuGraphAddDependencies_v2)> graph_add_dependencies{library_, "cuGraphAddDependencies_v2"};
  Function<decltype(cuGraphRemoveDependencies_v2)> graph_remove_dependencies{library_,
                                                                             "cuGraphRemoveDependencies_v2"};
  Function<decltype(cuGraphAddEventRecordNode)> graph_add_event_record_node{library_,
                                                                            "cuGraphAddEventRecordNode"};
  Function<decltype(cuGraphAddEventWaitNode)> graph_add_event_wait_node{library_, "cuGraphAddEventWaitNode"};
  Function<decltype(cuGraphRetainUserObject)> graph_retain_user_object{library_, "cuGraphRetainUserObject"};
  Function<decltype(cuUserObjectCreate)> user_object_create{library_, "cuUserObjectCreate"};
  Function<decltype(cuUserObjectRelease)> user_object_release{library_, "cuUserObjectRelease"};

  Function<decltype(cuLaunchKernel)> launch_kernel{library_, "cuLaunchKernel"};
  Function<decltype(cuModuleGetFunction)> module_get_function{library_, "cuModuleGetFunction"};
  Function<decltype(cuModuleLoadData)> module_load_data{library_, "cuModuleLoadData"};
  Function<decltype(cuModuleUnload)> module_unload{library_, "cuModuleUnload"};

 private:
  explicit Driver(void* library) : library_(library) {}
  static void* find(void* library, const char* name);
  [[gnu::cold]] Status failure(CUresult result, std::string_view what) const;
};

// With unified addressing, which every 64-bit Linux process has, the two kinds of address are the same.
inline CUdeviceptr device_address(const void* address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

inline std::byte* as_pointer(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address);
}

}  // namespace weft::device
