#pragma once

#include <map>
#include <memory>
#include <optional>

#include "host/memory/buffer.h"
#include "ucx_backend/cuda_calls.h"
#include "ucx_backend/link.h"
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
  // Of a buffer that is not on the host. The first refusal that the user could cure is reported.
  bool admits(const Buffer& buffer);
  // The same, for a transfer with a peer.
  bool admits(const Buffer& buffer, const Link& link);
  // Whether the link's medium keeps GPU memory at either end from UCX.
  bool shuns(const Link& link) const;
  // Whether UCX may ask the driver what an address is, which waits behind a kernel's first launch.
  bool ucx_asks_driver() const { return cuda_ != nullptr; }
  // Before UCX gets a contiguous buffer, so that it does not ask about one on the host.
  void introduce(const Buffer& buffer) const {
    if (ucx_asks_driver() && buffer.on_host()) [[unlikely]] {
      clear_doubts(buffer);
    }
  }

  // Runs UCX calls that may copy GPU memory, where a CUDA error would abort the process. That takes calls
  // of the driver, which traffic between hosts must not need.
  template <class Action>
  auto shield(Action action) const {
    return worker_.has_gpu_users() ? despite_captures(action) : action();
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

  template <class Action>
  auto despite_captures(Action action) const {
    decltype(action()) result{};
    cuda_->despite_captures([&] { result = action(); });
    return result;
  }

  static void clear_doubts(const Buffer& host_memory);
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
