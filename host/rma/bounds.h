#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "host/layout/flat_layout.h"

namespace weft::rma {

class Domain;

// The bytes of a region that an operation touches.
struct Footprint {
  std::int64_t offset_bytes = 0;
  std::size_t size_bytes = 0;
  const FlatLayout* layout = nullptr;

  View in(const std::byte* region, MemorySpace* space = nullptr) const {
    View view(Buffer{displace(region, offset_bytes), size_bytes, space});
    view.layout = layout;
    return view;
  }
};

Status check_runs_within(const Footprint& footprint, std::size_t region_bytes);

// Takes any values. An empty footprint lies within every region.
inline Status check_within(const Footprint& footprint, std::size_t region_bytes) {
  const auto offset = static_cast<std::size_t>(footprint.offset_bytes);
  if (footprint.layout == nullptr && offset <= region_bytes &&
      footprint.size_bytes <= region_bytes - offset) {
    return {};
  }
  return check_runs_within(footprint, region_bytes);
}

// The memory of a dynamic window, by its addresses.
class Attachments {
 public:
  Status attach(const Buffer& memory, Domain* domain);
  Status detach(const void* base);
  // Checks at least the packed bytes [position, position + length) of the footprint, and gives their domain.
  Result<Domain*> check(const Footprint& footprint, std::size_t position, std::size_t length) const;

 private:
  struct Attachment {
    std::int64_t end;
    Domain* domain;
  };

  std::optional<Domain*> domain_of(OffsetRange range) const;

  std::map<std::int64_t, Attachment> attached_;  // by their starts
  std::multiset<std::int64_t> empty_starts_;
};

}  // namespace weft::rma
