#include "device/stream/kernel_sharing.h"

namespace weft::device::stream {
namespace {

class Sublease final : public Lease {
 public:
  Sublease(LeasePtr lease, MemorySpace& space)
      : Lease({lease->buffer().data, lease->buffer().size, &space}), lease_(std::move(lease)) {}

 private:
  LeasePtr lease_;
};

}  // namespace

// What the kernel exchanges with the host passes through the station's slots, so pinned ones would not help.
LeasePtr KernelSharing::take_slot(Place place, const void* /*beside*/) {
  LeasePtr slot = place == Place::kDepot ? station_.depot().take_slot(place) : nullptr;
  return slot == nullptr ? nullptr : std::make_unique<Sublease>(std::move(slot), space_);
}

Result<Buffer> KernelSharing::trial_cells(const void* /*beside*/) {
  Result<Buffer> cells = station_.depot().trial_cells();
  WEFT_TRY(cells.status());
  return Buffer{cells->data, cells->size, &space_};
}

Result<Share> KernelSharing::share(const Buffer& memory) {
  const std::optional<Share>& known =
      station_.depot().holds(memory.data) ? station_.depot_share() : source_share_;
  if (const std::optional<Share> part = known ? CudaSharing::share_beside(*known, memory) : std::nullopt) {
    return *part;
  }
  return error(Code::kUnsupported, "the buffer could not be exported when its call was queued");
}

Result<LeasePtr> KernelSharing::map(Peer owner, const Share& share, const void* /*beside*/) {
  Result<LeasePtr> mapping = cuda().map_in(station_.context(), owner, share);
  WEFT_TRY(mapping.status());
  return LeasePtr(std::make_unique<Sublease>(std::move(*mapping), space_));
}

std::uint64_t KernelSharing::link_of(const Share& share, const void* /*beside*/) {
  return CudaSharing::link_to(station_.context(), share);
}

}  // namespace weft::device::stream
