#pragma once

#include <memory>
#include <vector>

#include "device/context.h"
#include "host/memory/sharing.h"

namespace weft::device {

// The memory through which one context's transfers are staged: slots on the GPU, in one allocation that
// neighbours can map, and slots in pinned memory. Where either cannot be had, it has none of that kind.
class Depot {
 public:
  Depot(const Context& context, MemorySpace& space, std::size_t slot_bytes);

  // The depot outlives the lease.
  LeasePtr take_slot(Sharing::Place place);
  Result<Buffer> trial_cells() const;
  bool holds(const void* address) const;

 private:
  Owned<CUdeviceptr> on_gpu_;
  Owned<void*> pinned_;
  Status gpu_status_;
  Buffer all_on_gpu_;
  std::vector<Buffer> free_on_gpu_;
  std::vector<Buffer> free_pinned_;
};

}  // namespace weft::device
