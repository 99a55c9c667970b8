#pragma once

#include <optional>

#include "device/stream/station.h"

namespace weft::device::stream {

// The CUDA space's sharing, for one operation. It answers with no call of the driver, and all memory that it
// gives out is in the operation's space, so that the waiting kernel makes the copies.
class KernelSharing final : public Sharing {
 public:
  // `source_share` is that of the buffer which the operation sends, if it could be exported.
  KernelSharing(const Station& station, MemorySpace& space, const std::optional<Share>& source_share)
      : station_(station), space_(space), source_share_(source_share) {}

  LeasePtr take_slot(Place place, const void* beside) override;
  std::size_t slot_bytes() const override { return cuda().slot_bytes(); }
  Result<Buffer> trial_cells(const void* beside) override;

  Result<Share> share(const Buffer& memory) override;
  Result<LeasePtr> map(Peer owner, const Share& share, const void* beside) override;
  std::uint64_t link_of(const Share& share, const void* beside) override;
  std::vector<Share> take_freed() override { return cuda().take_freed(); }
  void forget(Peer owner) override { cuda().forget(owner); }
  void forget(Peer owner, const Share& share) override { cuda().forget(owner, share); }
  Sharing& lasting() override { return cuda(); }

 private:
  CudaSharing& cuda() const { return *station_.space().sharing(); }

  const Station& station_;
  MemorySpace& space_;
  std::optional<Share> source_share_;
};

}  // namespace weft::device::stream
