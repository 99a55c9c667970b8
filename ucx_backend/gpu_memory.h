#pragma once

#include <map>
#include <memory>
#include <optional>

#include "host/memory/buffer.h"
#include "ucx_backend/cuda_calls.h"
#include "ucx_backend/worker.h"

namespace weft::ucx {

// Decides which GPU memory UCX is given: only what the process itself has from cuMemAlloc.
//
// UCX learns of allocations and frees by patching the driver. It takes an allocation that it has missed for
// host memory, and keeps the registration of one whose end it has missed, as in a device reset. So each
// allocation is registered once on trial, and UCX is told when an address turns up in another allocation.
class GpuMemory {
 public:
  GpuMemory(const Worker& worker, const Options& options) : worker_(worker), options_(options) {}

  // Fails with the reason if UCX is given no GPU memory at all. The worker is open.
  const Status& support();
  // Of a buffer that is not on the host. The first refusal that is UCX's fault is reported.
  bool admits(const Buffer& buffer);
  // The same, for a transfer with a peer. A UCX without CUDA finds no protocol if the other end is a GPU.
  bool admits(const Buffer& buffer, bool peer_knows_gpus);

  // Runs UCX calls that may copy GPU memory, where a CUDA error would abort the process.
  template <class Action>
  auto shield(Action action) const {
    if (allocations_.empty()) [[likely]] {
      return action();
    }
    decltype(action()) result{};
    cuda_->despite_captures([&] { result = action(); });
    return result;
  }

  // Runs a registration of host memory, which UCX would pin for CUDA if it saw a context. That makes the
  // program's own cudaHostRegister fail, and waits for kernels when it is undone.
  void without_pinning(FunctionRef<void()> action);

 private:
  struct Verdict {
    CudaCalls::Allocation allocation;
    bool is_admitted = false;
  };
  using Verdicts = std::map<std::uintptr_t, Verdict>;  // by start; they do not overlap

  Status check_support();
  bool judge(const CudaCalls::Allocation& allocation, const Buffer& buffer);
  Status register_on_trial(const Buffer& buffer) const;
  void forget(Verdicts::iterator first, Verdicts::iterator last);
  void report_once(const Status& refusal);

  const Worker& worker_;
  Options options_;
  std::optional<Status> support_;
  std::unique_ptr<CudaCalls> cuda_;  // if UCX has its CUDA transports
  Verdicts allocations_;
  bool has_reported_ = false;
};

}  // namespace weft::ucx
