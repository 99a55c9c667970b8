#pragma once

#include <memory>
#include <string>

#include "coll/gpu/switch/set_up.h"
#include "device/cuda_sharing.h"

namespace weft::coll::gpu {

// The ranks of a node, each on a GPU of its own, with their areas bound to one multicast object.
class SwitchTeam {
 public:
  // `box_bytes` is that of the team's ScratchLayout.
  SwitchTeam(device::CudaSharing& sharing, std::size_t box_bytes)
      : sharing_(sharing), box_bytes_(box_bytes) {}
  SwitchTeam(const SwitchTeam&) = delete;
  SwitchTeam& operator=(const SwitchTeam&) = delete;
  // Without release(), the area stays to the end of the process: a peer's kernel would fault on its loss.
  ~SwitchTeam();

  // Collective. If any rank cannot take part, all ranks succeed and have the same refusal.
  Status open(NodeRanks& ranks, Workspace& workspace, const Scratch& scratch);
  // Why the switch cannot be used, or nothing.
  const std::string& refusal() const { return refusal_; }

  // For a call that fits_a_switch().
  SwitchArguments arguments_for(const Collective& call) const;

  // Only if this rank's calls have all ended well, as the peers have then finished with its area. It does not
  // wait.
  void release();

 private:
  SwitchArguments::Boxes boxes_at(CUdeviceptr start) const;

  device::CudaSharing& sharing_;
  std::size_t box_bytes_;
  std::unique_ptr<MulticastArea> area_;
  std::string refusal_;
};

}  // namespace weft::coll::gpu
