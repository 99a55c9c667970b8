#include "runtime/ucx_cuda_calls.h"

#include <array>
#include <vector>

#include "device/driver.h"

namespace weft::runtime {
namespace {

class DriverCalls final : public ucx::CudaCalls {
 public:
  explicit DriverCalls(std::unique_ptr<device::Driver> driver) : driver_(std::move(driver)) {}

  std::optional<Allocation> find_allocation(const void* address) const override {
    std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                             CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                             CU_POINTER_ATTRIBUTE_BUFFER_ID,        CU_POINTER_ATTRIBUTE_CONTEXT};
    unsigned int memory_type = 0;
    unsigned int is_managed = 0;
    Allocation found;
    std::array<void*, attributes.size()> places = {&memory_type,      &is_managed, &found.start,
                                                   &found.size_bytes, &found.id,   &found.context};
    const CUresult result = driver_->pointer_get_attributes(attributes.size(), attributes.data(),
                                                            places.data(), device::device_address(address));
    if (result != CUDA_SUCCESS || memory_type != CU_MEMORYTYPE_DEVICE || is_managed != 0 ||
        found.context == nullptr) {
      return std::nullopt;
    }
    return found;
  }

  bool can_export(const Allocation& allocation) const override {
    if (driver_->ctx_push_current(static_cast<CUcontext>(allocation.context)) != CUDA_SUCCESS) {
      return false;
    }
    CUipcMemHandle handle;
    const bool exported = driver_->ipc_get_mem_handle(&handle, allocation.start) == CUDA_SUCCESS;
    pop_context();
    return exported;
  }

  void despite_captures(FunctionRef<void()> action) const override {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver_->thread_exchange_stream_capture_mode(&mode);
    action();
    driver_->thread_exchange_stream_capture_mode(&mode);
  }

  void without_context(FunctionRef<void()> action) const override {
    std::vector<CUcontext> hidden;
    while (CUcontext top = pop_context()) {
      hidden.push_back(top);
    }
    action();
    for (; !hidden.empty(); hidden.pop_back()) {
      driver_->ctx_push_current(hidden.back());
    }
  }

 private:
  // Null if the thread has none.
  CUcontext pop_context() const {
    CUcontext top = nullptr;
    if (driver_->ctx_get_current(&top) != CUDA_SUCCESS || top == nullptr) {
      return nullptr;
    }
    return driver_->ctx_pop_current(&top) == CUDA_SUCCESS ? top : nullptr;
  }

  std::unique_ptr<device::Driver> driver_;
};

}  // namespace

std::unique_ptr<ucx::CudaCalls> open_cuda_calls() {
  std::unique_ptr<device::Driver> driver = device::Driver::open();
  return driver == nullptr ? nullptr : std::make_unique<DriverCalls>(std::move(driver));
}

}  // namespace weft::runtime
