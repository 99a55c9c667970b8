#include "coll/gpu/workspace.h"

namespace weft::coll::gpu {

Result<std::unique_ptr<Scratch>> Workspace::take(std::size_t size_bytes) {
  const device::CurrentContext current = context_.enter();
  WEFT_TRY(current.status());
  if (kernels_ == nullptr) {
    Result<std::unique_ptr<Kernels>> kernels = Kernels::load(context_);
    WEFT_TRY(kernels.status());
    kernels_ = std::move(*kernels);
  }
  if (spare_.empty()) {
    return allocate(size_bytes);
  }
  std::unique_ptr<Scratch> scratch = std::move(spare_.back());
  spare_.pop_back();
  return scratch;
}

Result<std::unique_ptr<Scratch>> Workspace::allocate(std::size_t size_bytes) {
  if (allocated_ == max_teams_) {
    return error(Code::kOutOfResources, "all scratch areas are in use (WEFT_GPU_TEAMS=", max_teams_, ")");
  }
  auto scratch = std::make_unique<Scratch>();
  WEFT_TRY(context_.create(scratch->stream));
  WEFT_TRY(context_.allocate_pinned(scratch->pinned, sizeof(Scratch::Mailbox)));
  WEFT_TRY(context_.allocate(scratch->memory, size_bytes));
  WEFT_TRY(
      context_.driver().call(&device::Driver::ipc_get_mem_handle, &scratch->exported, scratch->memory.get()));
  scratch->memory.abandon();
  ++allocated_;
  return scratch;
}

}  // namespace weft::coll::gpu
