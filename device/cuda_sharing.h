#pragma once

#include <optional>

#include "device/exports.h"
#include "device/mapping_cache.h"
#include "host/memory/sharing.h"

namespace weft::device {

class CudaSpace;

// Shares cudaMalloc memory through CUDA IPC, and lends the slots of each context's depot.
class CudaSharing final : public Sharing {
 public:
  CudaSharing(CudaSpace& space, std::size_t slot_bytes, std::size_t mapped_bytes);

  LeasePtr take_slot(Place place, const void* beside) override;
  std::size_t slot_bytes() const override { return slot_bytes_; }
  Result<Buffer> trial_cells(const void* beside) override;

  Result<Share> share(const Buffer& memory) override;
  Result<LeasePtr> map(Peer owner, const Share& share, const void* beside) override;
  std::uint64_t link_of(const Share& share, const void* beside) override;
  std::vector<Share> take_freed() override;
  void forget(Peer owner) override { mappings_.forget(owner); }
  void forget(Peer owner, const Share& share) override;

  std::shared_ptr<void> keep_mappings_open() const { return mappings_.keep_open(); }
  Mapper& mapper() { return mappings_.mapper(); }

  // For mappings that are not the cache's. These wait only briefly for the program's kernels, one of which
  // may be waiting for Weft.
  void close_forgotten_mappings() { mappings_.close_forgotten(); }
  void close_idle_mappings() { mappings_.close_idle(); }
  void start_unmapping(std::vector<Owned<CUdeviceptr>> mappings);

  // The second kind is outside the cache's bound, and its holder ends it with unmap_window().
  enum class Hold : std::uint8_t { kForATransfer, kForAWindow };

  // For a caller that knows the context. These make no call of the driver on its thread.
  Result<LeasePtr> map_in(const Context& context, Peer owner, const Share& share,
                          Hold hold = Hold::kForATransfer);
  void unmap_window(Peer owner, const Share& share);
  static std::uint64_t link_to(const Context& context, const Share& share);
  // The share of some memory, if that lies in the allocation of one of this process's shares.
  static std::optional<Share> share_beside(const Share& known, const Buffer& memory);

 private:
  CudaSpace& space_;
  std::size_t slot_bytes_;
  Exports exports_;
  MappingCache mappings_;
};

}  // namespace weft::device
