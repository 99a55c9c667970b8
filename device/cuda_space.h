#pragma once

#include <memory>
#include <vector>

#include "device/context.h"
#include "device/copier.h"
#include "device/crossing.h"
#include "device/cuda_sharing.h"
#include "device/depot.h"
#include "device/updater.h"
#include "host/engine/task.h"
#include "host/memory/memory_space.h"

namespace weft::device {

// The memory of NVIDIA GPUs: device, managed, pool and virtual memory. Pinned memory is the host's.
//
// It works in the context of each buffer, whichever device the program has chosen and whenever it did so, and
// leaves the calling thread's current context as it was.
class CudaSpace final : public MemorySpace {
 public:
  // Data is staged in pieces of `copy_piece_bytes`. For `mapped_bytes` see MappingCache.
  CudaSpace(std::unique_ptr<Driver> driver, TaskList& tasks, std::size_t copy_piece_bytes,
            std::size_t mapped_bytes = 0)
      : driver_(std::move(driver)),
        tasks_(tasks),
        copy_piece_bytes_(copy_piece_bytes),
        sharing_(*this, copy_piece_bytes, mapped_bytes) {}

  std::string_view name() const override { return "CUDA"; }
  void adopt_current_context() override;
  bool owns(const void* address) override;
  bool are_on_one_device(const void* one, const void* other) override;
  void copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) override;
  CudaSharing* sharing() override { return &sharing_; }
  Status read_now(std::span<std::byte> to, const Buffer& from) override;
  Result<rma::Domain*> atomic_domain(const Buffer& memory) override;

  const Driver& driver() const { return *driver_; }
  // The living context of an address in this space. The object lasts as long as the space.
  Result<const Context*> context_of(const void* address);

  struct Home {
    const Context* context;
    Depot* depot;
  };
  // The same, with its depot.
  Result<Home> home_of(const void* address);
  Result<Home> home_in(CUcontext handle);

 private:
  struct Adopted {
    std::unique_ptr<Context> context;
    std::unique_ptr<Copier> copier;
    std::unique_ptr<Depot> depot;
    std::unique_ptr<Updater> updater;  // null if it could not be made
    Owned<CUstream> reading_stream;    // made by the first read_now()
  };

  Result<Adopted*> find_or_adopt(const void* address);
  Result<Adopted*> find_or_adopt_context(CUcontext handle);
  Status start_copy(Copier::Copy copy);
  Result<Adopted*> adopt(CUcontext handle);

  std::unique_ptr<Driver> driver_;
  TaskList& tasks_;
  std::size_t copy_piece_bytes_;
  Crossings crossings_{*this, 4 * copy_piece_bytes_};
  std::vector<Adopted> contexts_;  // the dead ones too, as others still point to them
  CudaSharing sharing_;
};

}  // namespace weft::device
