#include "device/depot.h"

namespace weft::device {
namespace {

// Enough for a full pipeline to four peers.
constexpr std::size_t kSlots = 16;
constexpr std::size_t kCellsBytes = Sharing::kTrialCells * sizeof(std::uint64_t);
constexpr std::size_t kSlotAlignmentBytes = 256;

class SlotLease final : public Lease {
 public:
  explicit SlotLease(std::vector<Buffer>& free_slots) : Lease(free_slots.back()), free_slots_(free_slots) {
    free_slots_.pop_back();
  }
  ~SlotLease() override { free_slots_.push_back(buffer()); }

 private:
  std::vector<Buffer>& free_slots_;
};

}  // namespace

Depot::Depot(const Context& context, MemorySpace& space, std::size_t slot_bytes) {
  const std::size_t stride = round_up(slot_bytes, kSlotAlignmentBytes);
  const CurrentContext current = context.enter();
  gpu_status_ = context.allocate(on_gpu_, kCellsBytes + kSlots * stride);
  if (gpu_status_.ok()) {
    all_on_gpu_ = {as_pointer(on_gpu_.get()), kCellsBytes + kSlots * stride, &space};
  }
  const bool has_pinned = context.allocate_pinned(pinned_, kSlots * stride).ok();
  for (std::size_t slot = 0; slot < kSlots; ++slot) {
    if (gpu_status_.ok()) {
      free_on_gpu_.push_back(all_on_gpu_.slice(kCellsBytes + slot * stride, slot_bytes));
    }
    if (has_pinned) {
      free_pinned_.push_back({static_cast<std::byte*>(pinned_.get()) + slot * stride, slot_bytes});
    }
  }
}

LeasePtr Depot::take_slot(Sharing::Place place) {
  std::vector<Buffer>& free_slots = place == Sharing::Place::kDepot ? free_on_gpu_ : free_pinned_;
  return free_slots.empty() ? nullptr : std::make_unique<SlotLease>(free_slots);
}

Result<Buffer> Depot::trial_cells() const {
  WEFT_TRY(gpu_status_);
  return all_on_gpu_.slice(0, kCellsBytes);
}

bool Depot::holds(const void* address) const {
  return device_address(address) - device_address(all_on_gpu_.data) < all_on_gpu_.size;
}

}  // namespace weft::device
