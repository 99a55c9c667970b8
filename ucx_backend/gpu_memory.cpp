#include "ucx_backend/gpu_memory.h"

#include <ucm/api/ucm.h>
#include <ucs/memory/memtype_cache.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "host/memory/memory_space.h"
#include "ucx_backend/error_log.h"
#include "ucx_backend/registration.h"

namespace weft::ucx {
namespace {

// Earlier versions serve one GPU for each process, and need its context in every thread.
constexpr unsigned kFirstTrustedMinorVersion = 19;
// Weft sees no frees, so verdicts pile up.
constexpr std::size_t kMaxVerdicts = 4096;

bool has_cuda_transports(ucp_context_h context) {
  ucp_context_attr_t attributes{};
  attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  return ucp_context_query(context, &attributes) == UCS_OK &&
         (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
}

// They copy the source of a put with the CPU.
bool uses_old_protocols() {
  const char* setting = std::getenv("UCX_PROTO_ENABLE");
  const std::string_view value = setting == nullptr ? "y" : setting;
  return value.find_first_of("yY1") != 0 && value != "on";
}

}  // namespace

const Status& GpuMemory::support() {
  if (!support_) {
    if (has_cuda_transports(worker_.context()) && options_.open_cuda_calls != nullptr) {
      cuda_ = options_.open_cuda_calls();
    }
    support_ = check_support();
  }
  return *support_;
}

Status GpuMemory::check_support() {
  if (options_.gpu == Gpu::kOff) {
    return error(Code::kUnsupported, "WEFT_UCX_GPU or WEFT_GPU is off");
  }
  if (options_.gpu == Gpu::kNoRdmaDevice) {
    return error(Code::kUnsupported, "this machine has no RDMA device");
  }
  if (options_.gpu == Gpu::kNoGpuDirectDriver) {
    return error(Code::kUnsupported, "neither nvidia-peermem nor NVIDIA's open kernel module is loaded");
  }
  if (!version_is_at_least(kFirstTrustedMinorVersion)) {
    return error(Code::kUnsupported, "UCX is ", ucp_get_version_string(), ", and GPU memory needs 1.",
                 kFirstTrustedMinorVersion, " or later");
  }
  if (!has_cuda_transports(worker_.context())) {
    return error(Code::kUnsupported,
                 options_.gpu == Gpu::kUnexpected
                     ? "the program showed no use of CUDA when UCX started; set WEFT_UCX_GPU=on"
                     : "UCX has no CUDA transports: it was built without them, they found no driver or GPU, "
                       "or UCX_TLS or UCX_MODULES excludes them");
  }
  if (cuda_ == nullptr) {
    return error(Code::kUnsupported, "Weft was built without CUDA");
  }
  if (uses_old_protocols()) {
    return error(Code::kUnsupported, "UCX_PROTO_ENABLE selects UCX's old protocols");
  }
  return {};
}

bool GpuMemory::admits(const Buffer& buffer) {
  if (buffer.size == 0 || buffer.space->name() != "CUDA") {
    return false;
  }
  if (!support().ok()) {
    report_once(support());
    return false;
  }
  const std::optional<CudaCalls::Allocation> allocation = cuda_->find_allocation(buffer.data);
  if (!allocation || buffer.size > allocation->end() - reinterpret_cast<std::uintptr_t>(buffer.data)) {
    return false;
  }
  const auto known = allocations_.find(allocation->start);
  if (known != allocations_.end() && known->second.allocation.id == allocation->id) [[likely]] {
    return known->second.is_admitted;
  }
  return judge(*allocation, buffer);
}

bool GpuMemory::admits(const Buffer& buffer, const Link& link) {
  if (!admits(buffer)) {
    return false;
  }
  const char* obstacle = nullptr;
  if (shuns(link)) {
    obstacle = "UCX reaches a peer by TCP";
  } else if (!link.knows_gpus) {
    // It would find no protocol for a transfer whose other end is a GPU.
    obstacle = "the UCX of a peer is given no GPU memory";
  }
  if (obstacle != nullptr && !has_reported_) {
    report_once(error(Code::kUnsupported, obstacle));
  }
  return obstacle == nullptr;
}

bool GpuMemory::shuns(const Link& link) const {
  return options_.gpu == Gpu::kWithRdma && link.medium == Medium::kTcp;
}

bool GpuMemory::judge(const CudaCalls::Allocation& allocation, const Buffer& buffer) {
  if (allocations_.size() == kMaxVerdicts) {
    forget(allocations_.begin(), allocations_.end());
  }
  auto first_overlap = allocations_.lower_bound(allocation.start);
  if (first_overlap != allocations_.begin() &&
      std::prev(first_overlap)->second.allocation.end() > allocation.start) {
    --first_overlap;
  }
  forget(first_overlap, allocations_.lower_bound(allocation.end()));

  Verdict& verdict = allocations_[allocation.start] = {allocation};
  if (despite_captures([&] { return cuda_->can_export(allocation); })) {
    const Status registered = despite_captures([&] { return register_on_trial(buffer); });
    report_once(registered);
    verdict.is_admitted = registered.ok();
  }
  return verdict.is_admitted;
}

// Within a transfer, a failure would cost the link. UCX's cache, where it has one, keeps the registration.
Status GpuMemory::register_on_trial(const Buffer& buffer) const {
  std::string logged;
  const ErrorLog log(logged);
  Registration registration(worker_.context());
  if (const ucs_status_t status = registration.map(buffer); status != UCS_OK) {
    return error(Code::kSystem, "UCX could not register ", buffer.size, " bytes: ", explain(status, logged));
  }
  if (registration.memory_type() != UCS_MEMORY_TYPE_CUDA) {
    return error(Code::kUnsupported, "UCX has missed an allocation; set UCX_MEMTYPE_CACHE=n");
  }
  return {};
}

// UCX drops their registrations, once no transfer uses them.
void GpuMemory::forget(Verdicts::iterator first, Verdicts::iterator last) {
  for (auto verdict = first; verdict != last; ++verdict) {
    const CudaCalls::Allocation& allocation = verdict->second.allocation;
    ucm_vm_munmap(reinterpret_cast<void*>(allocation.start), allocation.size_bytes);
  }
  allocations_.erase(first, last);
}

// UCX's memory type cache takes an address that it lacks for the host's. But it starts with all reserved
// ranges as "unknown", and the heaps of threads grow into those. Registrations cover whole pages.
void GpuMemory::clear_doubts(const Buffer& host_memory) {
  static const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t lead_bytes = reinterpret_cast<std::uintptr_t>(host_memory.data) % page_bytes;
  const std::byte* start = host_memory.data - lead_bytes;
  const std::size_t size_bytes = round_up(lead_bytes + host_memory.size, page_bytes);
  std::array<ucs_memory_info_t, 4> ignored{};  // the struct grows from version to version
  const bool has_cache = ucs_memtype_cache_lookup(start, size_bytes, ignored.data()) != UCS_ERR_UNSUPPORTED;
  if (has_cache) {
    ucs_memtype_cache_remove(start, size_bytes);
  }
}

void GpuMemory::without_pinning(FunctionRef<void()> action) {
  if (cuda_ == nullptr) {
    action();
  } else {
    cuda_->without_context(action);
  }
}

void GpuMemory::report_once(const Status& refusal) {
  const bool is_expected = options_.gpu == Gpu::kOff || options_.gpu == Gpu::kNoRdmaDevice;
  if (!refusal.ok() && !is_expected && !std::exchange(has_reported_, true)) {
    report(concat("GPU memory is staged between nodes, without GPUDirect RDMA: ", refusal.message()));
  }
}

}  // namespace weft::ucx
