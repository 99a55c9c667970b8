#pragma once

#include <array>
#include <memory>
#include <vector>

#include "coll/gpu/exported_memory.h"
#include "coll/gpu/kernels.h"
#include "device/context.h"
#include "host/base/function_ref.h"
#include "host/engine/lane_lock.h"

namespace weft::coll::gpu {

// What one team needs on one GPU.
struct Scratch {
  // Pinned memory, through which the host and the kernels speak.
  struct Mailbox {
    Bulletin bulletin;
    std::uint64_t trial[kMaxRanks];
  };

  ExportedMemory memory;
  device::Owned<CUstream> stream;
  device::Owned<void*> pinned;

  Mailbox& mailbox() const { return *static_cast<Mailbox*>(pinned.get()); }
};

// What the teams of a process share in one context: the kernels, and scratch that passes from team to team.
class Workspace {
 public:
  // Without a lock, it is for one thread.
  Workspace(const device::Context& context, int max_teams, LaneLock* lock = nullptr)
      : context_(context), max_teams_(max_teams), lock_(lock) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  const device::Context& context() const { return context_; }
  // With the context current, and without the lock: the driver may wait for a kernel that waits for Weft.
  Status call_driver(FunctionRef<Status()> calls) const;
  // cuStreamQuery in the same way. It is CUDA_ERROR_NOT_READY also if the context cannot be entered.
  CUresult query(CUstream stream) const;

  Status load(Kernels::Set set);
  // Once they are loaded, as take() does for the first set.
  const Kernels& kernels(Kernels::Set set = Kernels::Set::kForOneRank) const {
    return *kernels_[static_cast<std::size_t>(set)];
  }

  // `size_bytes` is the same in every call.
  Result<std::unique_ptr<Scratch>> take(std::size_t size_bytes);
  // It is clean if no peer can still be writing to it. This makes no call of the driver.
  void give_back(std::unique_ptr<Scratch> scratch, bool is_clean) {
    (is_clean ? spare_ : spoilt_).push_back(std::move(scratch));
  }

 private:
  Status allocate(Scratch& scratch, std::size_t size_bytes) const;

  const device::Context& context_;
  int max_teams_;
  LaneLock* lock_;
  int allocated_ = 0;
  std::array<std::unique_ptr<Kernels>, Kernels::kSetCount> kernels_;
  std::vector<std::unique_ptr<Scratch>> spare_;
  std::vector<std::unique_ptr<Scratch>> spoilt_;
};

}  // namespace weft::coll::gpu
