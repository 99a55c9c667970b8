#include "coll/gpu/workspace.h"

namespace weft::coll::gpu {

Workspace::~Workspace() {
  for (const std::unique_ptr<Scratch>& scratch : spare_) {
    scratch->memory.pass_on();
  }
}

Status Workspace::call_driver(FunctionRef<Status()> calls) const {
  std::optional<LaneLock::Pause> pause;
  if (lock_ != nullptr) {
    pause.emplace(*lock_);
  }
  const device::CurrentContext current = context_.enter();
  WEFT_TRY(current.status());
  return calls();
}

CUresult Workspace::query(CUstream stream) const {
  CUresult outcome = CUDA_ERROR_NOT_READY;
  std::ignore = call_driver([&] {
    outcome = context_.driver().stream_query(stream);
    return Status();
  });
  return outcome;
}

Status Workspace::load(Kernels::Set set) {
  std::unique_ptr<Kernels>& known = kernels_[static_cast<std::size_t>(set)];
  if (known != nullptr) {
    return {};
  }
  std::unique_ptr<Kernels> loaded;
  WEFT_TRY(call_driver([&] {
    Result<std::unique_ptr<Kernels>> kernels = Kernels::load(context_, set);
    loaded = kernels.ok() ? std::move(*kernels) : nullptr;
    return kernels.status();
  }));
  if (known == nullptr) {  // another thread may have been faster
    known = std::move(loaded);
  }
  return {};
}

Result<std::unique_ptr<Scratch>> Workspace::take(std::size_t size_bytes) {
  WEFT_TRY(load(Kernels::Set::kForOneRank));
  if (!spare_.empty()) {
    std::unique_ptr<Scratch> scratch = std::move(spare_.back());
    spare_.pop_back();
    return scratch;
  }
  if (allocated_ == max_teams_) {
    return error(Code::kOutOfResources, "all scratch areas are in use (WEFT_GPU_TEAMS=", max_teams_, ")");
  }
  ++allocated_;
  auto scratch = std::make_unique<Scratch>();
  const Status allocated = call_driver([&] {
    Status outcome = allocate(*scratch, size_bytes);
    if (!outcome.ok()) {
      scratch.reset();
    }
    return outcome;
  });
  allocated_ -= allocated.ok() ? 0 : 1;
  WEFT_TRY(allocated);
  return scratch;
}

Status Workspace::allocate(Scratch& scratch, std::size_t size_bytes) const {
  WEFT_TRY(context_.create(scratch.stream));
  WEFT_TRY(context_.allocate_pinned(scratch.pinned, sizeof(Scratch::Mailbox)));
  Result<ExportedMemory> memory = ExportedMemory::take(context_, size_bytes);
  WEFT_TRY(memory.status());
  scratch.memory = *memory;
  return {};
}

}  // namespace weft::coll::gpu
