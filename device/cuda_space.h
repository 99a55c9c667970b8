#pragma once

#include <memory>
#include <vector>

#include "device/context.h"
#include "device/copier.h"
#include "device/crossing.h"
#include "host/engine/task.h"
#include "host/memory/memory_space.h"

namespace weft::device {

// The memory of NVIDIA GPUs: device, managed, pool and virtual memory. Pinned memory is the host's.
//
// It works in the context of each buffer, whichever device the program has chosen and whenever it did so, and
// leaves the calling thread's current context as it was.
class CudaSpace final : public MemorySpace {
 public:
  // Pageable memory is copied in pieces of `copy_piece_bytes`.
  CudaSpace(std::unique_ptr<Driver> driver, TaskList& tasks, std::size_t copy_piece_bytes)
      : driver_(std::move(driver)), tasks_(tasks), copy_piece_bytes_(copy_piece_bytes) {}

  std::string_view name() const override { return "CUDA"; }
  bool owns(const void* address) override;
  void copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) override;

  // The living context of an address in this space. The object lasts as long as the space.
  Result<const Context*> context_of(const void* address);

 private:
  struct Adopted {
    std::unique_ptr<Context> context;
    std::unique_ptr<Copier> copier;
  };

  Result<Adopted*> find_or_adopt(const void* address);
  Status start_copy(Copier::Copy copy);

  std::unique_ptr<Driver> driver_;
  TaskList& tasks_;
  std::size_t copy_piece_bytes_;
  Crossings crossings_{*this, 4 * copy_piece_bytes_};
  std::vector<Adopted> contexts_;  // the dead ones too, as others still point to them
};

}  // namespace weft::device
