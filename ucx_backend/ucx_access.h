#pragma once

#include "host/engine/remote_access.h"
#include "ucx_backend/gpu_memory.h"
#include "ucx_backend/operations.h"

namespace weft::ucx {

// RemoteAccess on UCP's put and get.
//
// Without RDMA, UCP emulates them with messages of its own. The target must then make progress, it checks no
// key, and it aborts if the origin dies before the acknowledgement (ucp_progress_rma_cmpl and
// ucp_progress_get_reply, in UCX 1.13 to 1.22). So such peers are reached only under Rma::kAlways.
// In the versions that GpuMemory trusts, the emulation copies GPU memory through CUDA at both ends.
class UcxAccess final : public RemoteAccess {
 public:
  UcxAccess(Worker& worker, GpuMemory& gpu, const Links& links, Rma policy)
      : worker_(worker), gpu_(gpu), links_(links), policy_(policy) {}

  Result<std::unique_ptr<Exposure>> expose(const Buffer& memory) override;
  Result<std::unique_ptr<RemoteMemory>> reach(Peer owner, std::string_view key) override;

 private:
  Worker& worker_;
  GpuMemory& gpu_;
  const Links& links_;
  Rma policy_;
};

}  // namespace weft::ucx
