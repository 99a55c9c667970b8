#include "tests/support/far_space.h"

#include <mutex>

#include "host/layout/pack.h"

namespace weft::test {
namespace {

// Fewer than a pipeline takes, so that they run out.
constexpr std::size_t kSlots = 3;
constexpr std::size_t kCellsBytes = Sharing::kTrialCells * sizeof(std::uint64_t);

// ThreadSanitizer cannot see the order that messages make through memory that each rank maps for itself.
std::mutex all_spaces;

View as_host(View view) {
  view.space = nullptr;
  return view;
}

}  // namespace

class FarSpace::CountedLease final : public Lease {
 public:
  CountedLease(FarSpace& space, const Buffer& buffer, std::vector<Buffer>* home)
      : Lease(buffer), space_(space), home_(home) {
    ++space_.leases_;
  }
  ~CountedLease() override {
    --space_.leases_;
    if (home_ != nullptr) {
      home_->push_back(buffer());
    }
  }

 private:
  FarSpace& space_;
  std::vector<Buffer>* home_;
};

FarSpace::FarSpace(Link link, std::uint64_t seed)
    : link_(link),
      random_(seed),
      depot_(kCellsBytes + kSlots * kSlotBytes),
      host_slots_(kSlots * kSlotBytes) {
  for (std::size_t offset = 0; offset < host_slots_.size(); offset += kSlotBytes) {
    free_in_depot_.push_back({&depot_[kCellsBytes + offset], kSlotBytes, this});
    free_on_host_.push_back({&host_slots_[offset], kSlotBytes});
  }
}

void FarSpace::invert(const Buffer& buffer) {
  for (std::byte& byte : std::span(buffer.data, buffer.size)) {
    byte = ~byte;
  }
}

void FarSpace::copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) {
  ++copies_;
  bytes_through_host_ += to.view.on_host() || from.view.on_host() ? size_bytes : 0;
  pending_.insert(random_() % 2 == 0 ? pending_.begin() : pending_.end(),
                  {to, from, size_bytes, &completion});
}

bool FarSpace::advance() {
  if (pending_.empty()) {
    return false;
  }
  if (random_() % 2 == 0) {
    const Copy copy = pending_.front();
    pending_.pop_front();
    copy.completion->complete(carry_out(copy));
  }
  return true;
}

Status FarSpace::carry_out(const Copy& copy) {
  if (copies_before_failure_ == 0) {
    return error(Code::kSystem, "the far copy failed");
  }
  --copies_before_failure_;
  const std::lock_guard<std::mutex> held(all_spaces);
  std::vector<std::byte> packed(copy.size_bytes);
  pack(as_host(copy.from.view), copy.from.offset, packed);
  if (copy.to.view.on_host() != copy.from.view.on_host()) {
    invert(Buffer::host(packed));
  }
  if (!copy.to.is_mapped || link_ != Link::kLosesWrites) {
    unpack(as_host(copy.to.view), copy.to.offset, packed);
  }
  return {};
}

LeasePtr FarSpace::take_slot(Place place, const void* /*beside*/) {
  std::vector<Buffer>& home = place == Place::kDepot ? free_in_depot_ : free_on_host_;
  if (home.empty()) {
    return nullptr;
  }
  const Buffer slot = home.back();
  home.pop_back();
  return std::make_unique<CountedLease>(*this, slot, &home);
}

Result<Buffer> FarSpace::trial_cells(const void* /*beside*/) {
  return Buffer{depot_.data(), kCellsBytes, this};
}

Result<Share> FarSpace::share(const Buffer& memory) {
  const std::lock_guard<std::mutex> held(all_spaces);
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data);
  if (link_ == Link::kDepotOnly &&
      address - reinterpret_cast<std::uintptr_t>(depot_.data()) >= depot_.size()) {
    return error(Code::kUnsupported, "far memory cannot be exported");
  }
  return Share{{address, memory.size}};
}

Result<LeasePtr> FarSpace::map(Peer /*owner*/, const Share& share, const void* /*beside*/) {
  if (link_ == Link::kCannotMap) {
    return error(Code::kSystem, "far memory cannot be mapped");
  }
  const Buffer buffer{reinterpret_cast<std::byte*>(share.words[0]), share.words[1], this};
  return LeasePtr(std::make_unique<CountedLease>(*this, buffer, nullptr));
}

}  // namespace weft::test
