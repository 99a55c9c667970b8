#pragma once

#include <deque>
#include <optional>

#include "device/endpoint/gpu_side.h"
#include "device/endpoint/launcher.h"
#include "device/endpoint/rings.h"

namespace weft::device::endpoint {

// Offsets in the one allocation that holds a rank's abi::Endpoint, at 0, and all that it points to on the
// GPU. They are the same in all ranks.
struct BlockLayout {
  explicit BlockLayout(const Shape& shape);

  std::size_t scratch_regions = 0;
  std::size_t trials = 0;
  std::size_t signals = 0;
  std::size_t scratch = 0;
  std::size_t end = 0;

  std::size_t all_signals = 0;  // a count, with the collectives'
  std::size_t scratch_bytes = 0;
};

// The CUDA objects of a GpuSide. Whatever calls the driver, the destructor too, may wait for the program's
// kernels and so is for a side thread. The context is current in the calls that give a Status or a Result.
class Resources {
 public:
  Resources(const KernelModule& module, const Shape& shape)
      : module_(module), context_(module.context()), layout_(shape), rings_(context_) {}

  Status allocate(std::size_t queue_bytes, std::size_t ranks);

  const Context& context() const { return context_; }
  const BlockLayout& layout() const { return layout_; }
  const Rings& rings() const { return rings_; }
  Launcher& launcher() { return *launcher_; }
  std::byte* block() const { return as_pointer(block_.get()); }

  // Each returns when its work has ended.
  Status copy(void* to, const void* from, std::size_t size_bytes) const;
  Status write_trial(std::byte* cell) const;
  Status examine() const { return query_stream(context_, stream_.get()).status(); }
  // A copy on the GPU, which lasts as long as this object.
  Result<abi::Region*> make_table(std::span<const abi::Region> regions);

  // For all of the context.
  void wait_for_kernels() const;
  // For when kernels of other processes may still write to it.
  void abandon_block() { block_.abandon(); }

 private:
  Status synchronize() const { return context_.driver().call(&Driver::stream_synchronize, stream_.get()); }

  const KernelModule& module_;
  const Context& context_;
  BlockLayout layout_;
  Rings rings_;
  Owned<CUdeviceptr> block_;
  std::deque<Owned<CUdeviceptr>> tables_;
  Owned<CUstream> stream_;
  std::optional<Launcher> launcher_;  // goes first, as its kernel uses the rest
};

}  // namespace weft::device::endpoint
