#include "ml/nccl/gpus.h"

#include "ml/nccl/outcome.h"

namespace weft::ml::nccl {

using device::Driver;

Result<const Driver*> cuda_driver() {
  static const Driver* const kDriver = Driver::open().release();
  if (kDriver == nullptr) {
    return error(Code::kSystem, "this machine has no CUDA driver (libcuda.so.1)");
  }
  WEFT_TRY(kDriver->call(&Driver::init, 0U));
  return kDriver;
}

Result<int> current_gpu() {
  Result<const Driver*> driver = cuda_driver();
  WEFT_TRY(driver.status());
  CUcontext context = nullptr;
  WEFT_TRY((*driver)->call(&Driver::ctx_get_current, &context));
  CUdevice gpu = 0;
  WEFT_TRY(context != nullptr ? (*driver)->call(&Driver::ctx_get_device, &gpu) : Status());
  return gpu;
}

Status check_gpu(int ordinal) {
  Result<const Driver*> driver = cuda_driver();
  WEFT_TRY(driver.status());
  int count = 0;
  WEFT_TRY((*driver)->call(&Driver::device_get_count, &count));
  if (ordinal < 0 || ordinal >= count) {
    return error(Code::kInvalidArgument, "there is no GPU ", ordinal, " among the ", count,
                 " that this process sees");
  }
  return {};
}

namespace {

// As the CUDA runtime does, a thread with no context gets that of the first GPU.
Result<const Driver*> driver_with_context() {
  Result<const Driver*> driver = cuda_driver();
  WEFT_TRY(driver.status());
  CUcontext context = nullptr;
  WEFT_TRY((*driver)->call(&Driver::ctx_get_current, &context));
  if (context == nullptr) {
    WEFT_TRY((*driver)->call(&Driver::device_primary_ctx_retain, &context, CUdevice{0}));
    WEFT_TRY((*driver)->call(&Driver::ctx_set_current, context));
  }
  return driver;
}

}  // namespace

extern "C" Outcome ncclMemAlloc(void** pointer, std::size_t size_bytes) {
  return entry(__func__, [&] {
    WEFT_TRY(check_not_null(pointer, "ptr"));
    Result<const Driver*> driver = driver_with_context();
    WEFT_TRY(driver.status());
    CUdeviceptr address = 0;
    WEFT_TRY(size_bytes != 0 ? (*driver)->call(&Driver::mem_alloc, &address, size_bytes) : Status());
    *pointer = device::as_pointer(address);
    return Status();
  });
}

extern "C" Outcome ncclMemFree(void* pointer) {
  return entry(__func__, [&] {
    Result<const Driver*> driver = cuda_driver();
    WEFT_TRY(driver.status());
    return pointer != nullptr ? (*driver)->call(&Driver::mem_free, device::device_address(pointer))
                              : Status();
  });
}

}  // namespace weft::ml::nccl
