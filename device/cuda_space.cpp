#include "device/cuda_space.h"

#include "device/pointer.h"

namespace weft::device {

bool CudaSpace::owns(const void* address) {
  const PointerFacts memory = examine(*driver_, address);
  if (memory.failure != CUDA_SUCCESS) [[unlikely]] {
    // Host buffers go on working, and the operation on any other reports the failure.
    return !cpu_can_read(address);
  }
  if (!memory.on_device()) {
    return false;
  }
  if (memory.sync_memops == 0) {
    // What fails here also fails the operation on the buffer, which can report it.
    if (Result<CUcontext> context = context_for(*driver_, memory); context.ok()) {
      static_cast<void>(synchronize_memory_operations(*driver_, *context, address));
    }
  }
  return true;
}

void CudaSpace::copy(const Spot& to_spot, const Spot& from_spot, std::size_t size_bytes,
                     Completion& completion) {
  const Buffer to = to_spot.view.buffer().slice(to_spot.offset, size_bytes);
  const Buffer from = from_spot.view.buffer().slice(from_spot.offset, size_bytes);
  if (!to_spot.view.is_contiguous() || !from_spot.view.is_contiguous()) {
    completion.complete(error(Code::kUnsupported, "a buffer in CUDA memory must be contiguous"));
  } else if (to.data == from.data) {
    completion.complete({});
  } else if (Status started = start_copy(to, from, completion); !started.ok()) {
    completion.complete(std::move(started));
  }
}

Result<const Context*> CudaSpace::context_of(const void* address) {
  Result<Adopted*> adopted = find_or_adopt(address);
  WEFT_TRY(adopted.status());
  return (*adopted)->context.get();
}

Result<CudaSpace::Adopted*> CudaSpace::find_or_adopt(const void* address) {
  const PointerFacts memory = examine(*driver_, address);
  WEFT_TRY(driver_->check(memory.failure, driver_->pointer_get_attributes.name()));
  if (!memory.on_device()) {
    return error(Code::kInvalidArgument, "the GPU buffer at ", address,
                 " was freed while in use, or is longer than its allocation");
  }
  Result<CUcontext> handle = context_for(*driver_, memory);
  WEFT_TRY(handle.status());
  for (auto known = contexts_.rbegin(); known != contexts_.rend(); ++known) {
    if (known->context->handle() == *handle && known->context->alive()) {
      return &*known;
    }
  }
  Result<std::unique_ptr<Context>> context = Context::adopt(*driver_, *handle);
  WEFT_TRY(context.status());
  // Not left to the first copy, which may come while a kernel of ours waits: allocating can wait for kernels.
  Result<std::unique_ptr<Copier>> copier = Copier::create(**context, tasks_, copy_piece_bytes_);
  WEFT_TRY(copier.status());
  contexts_.push_back({std::move(*context), std::move(*copier)});
  return &contexts_.back();
}

Status CudaSpace::start_copy(const Buffer& to, const Buffer& from, Completion& completion) {
  Result<Adopted*> found = find_or_adopt(from.on_host() ? to.data : from.data);
  WEFT_TRY(found.status());
  Copier::Route route = Copier::Route::kDirect;
  if (pageable(from)) {
    route = Copier::Route::kFromPageable;
  } else if (pageable(to)) {
    route = Copier::Route::kToPageable;
  }
  (*found)->copier->start(
      {.to = to.data, .from = from.data, .size_bytes = to.size, .route = route, .completion = &completion});
  return {};
}

bool CudaSpace::pageable(const Buffer& buffer) const {
  return buffer.on_host() && !is_pinned(*driver_, buffer.data, buffer.size);
}

}  // namespace weft::device
