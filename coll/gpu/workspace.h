#pragma once

#include <memory>
#include <vector>

#include "coll/gpu/kernels.h"
#include "device/context.h"

namespace weft::coll::gpu {

// What one team needs on one GPU.
struct Scratch {
  // Pinned memory, through which the host and the kernels speak.
  struct Mailbox {
    Bulletin bulletin;
    std::uint64_t trial[kMaxRanks];
  };

  device::Owned<CUdeviceptr> memory;
  CUipcMemHandle exported{};
  device::Owned<CUstream> stream;
  device::Owned<void*> pinned;

  Mailbox& mailbox() const { return *static_cast<Mailbox*>(pinned.get()); }
};

// What the teams of a process share in one context: the kernels, and scratch that passes from team to team.
//
// Exported memory is never freed before its context ends. CUDA leaves it undefined to free memory that a peer
// has mapped, and a team is destroyed without waiting for its peers.
class Workspace {
 public:
  Workspace(const device::Context& context, int max_teams) : context_(context), max_teams_(max_teams) {}

  const device::Context& context() const { return context_; }
  // There from the first successful take().
  const Kernels& kernels() const { return *kernels_; }

  // `size_bytes` is the same in every call.
  Result<std::unique_ptr<Scratch>> take(std::size_t size_bytes);
  // Only for scratch to which no peer can still be writing.
  void give_back(std::unique_ptr<Scratch> scratch) { spare_.push_back(std::move(scratch)); }

 private:
  Result<std::unique_ptr<Scratch>> allocate(std::size_t size_bytes);

  const device::Context& context_;
  int max_teams_;
  int allocated_ = 0;
  std::unique_ptr<Kernels> kernels_;
  std::vector<std::unique_ptr<Scratch>> spare_;
};

}  // namespace weft::coll::gpu
