#include "device/context.h"

#include "device/pointer.h"
#include "host/base/bytes.h"

namespace weft::device {

CurrentContext::CurrentContext(const Driver& driver, CUcontext context)
    : driver_(driver), status_(driver.call(&Driver::ctx_push_current, context)) {
  driver_.thread_exchange_stream_capture_mode(&capture_mode_);
}

CurrentContext::~CurrentContext() {
  driver_.thread_exchange_stream_capture_mode(&capture_mode_);
  if (status_.ok()) {
    CUcontext popped = nullptr;
    driver_.ctx_pop_current(&popped);
  }
}

Result<std::unique_ptr<Context>> Context::adopt(const Driver& driver, CUcontext handle) {
  std::unique_ptr<Context> context(new Context(driver, handle));
  const CurrentContext current = context->enter();
  WEFT_TRY(current.status());
  CUdevice device = 0;
  WEFT_TRY(driver.call(&Driver::ctx_get_device, &device));
  context->ordinal_ = device;
  WEFT_TRY(driver.call(&Driver::device_get_uuid, &context->gpu_, device));
  WEFT_TRY(driver.call(&Driver::device_get_attribute, &context->multiprocessors_,
                       CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  WEFT_TRY(driver.call(&Driver::device_total_mem, &context->memory_bytes_, device));
  WEFT_TRY(driver.call(&Driver::mem_host_alloc, &context->canary_, kCacheLineBytes, 0U));
  context->canary_id_ = examine(driver, context->canary_).buffer_id;
  // Otherwise each use of the context would adopt it anew.
  if (!context->alive()) {
    driver.mem_free_host(std::exchange(context->canary_, nullptr));
    return error(Code::kSystem,
                 "the CUDA driver does not recognise pinned memory that it has just allocated");
  }
  return context;
}

Context::~Context() {
  if (alive()) {
    const CurrentContext current = enter();
    driver_.mem_free_host(canary_);
  }
}

bool Context::alive() const {
  const PointerFacts canary = examine(driver_, canary_);
  return canary.memory_type == CU_MEMORYTYPE_HOST && canary.buffer_id == canary_id_;
}

Status Context::allocate(Owned<CUdeviceptr>& memory, std::size_t size_bytes) const {
  return memory.take(driver_.call(&Driver::mem_alloc, &memory.handle_, size_bytes), *this, driver_.mem_free);
}

Status Context::allocate_pinned(Owned<void*>& memory, std::size_t size_bytes) const {
  constexpr unsigned int kFlags = CU_MEMHOSTALLOC_DEVICEMAP;
  return memory.take(driver_.call(&Driver::mem_host_alloc, &memory.handle_, size_bytes, kFlags), *this,
                     driver_.mem_free_host);
}

Status Context::map(Owned<CUdeviceptr>& mapping, const CUipcMemHandle& exported) const {
  constexpr unsigned int kFlags = CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
  return mapping.take(driver_.call(&Driver::ipc_open_mem_handle, &mapping.handle_, exported, kFlags), *this,
                      driver_.ipc_close_mem_handle);
}

Status Context::create(Owned<CUstream>& stream) const {
  return stream.take(driver_.call(&Driver::stream_create, &stream.handle_, CU_STREAM_NON_BLOCKING), *this,
                     driver_.stream_destroy);
}

Status Context::create(Owned<CUevent>& event) const {
  return event.take(driver_.call(&Driver::event_create, &event.handle_, CU_EVENT_DISABLE_TIMING), *this,
                    driver_.event_destroy);
}

Status Context::load(Owned<CUmodule>& module, const void* image) const {
  return module.take(driver_.call(&Driver::module_load_data, &module.handle_, image), *this,
                     driver_.module_unload);
}

}  // namespace weft::device
