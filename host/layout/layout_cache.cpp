#include "host/layout/layout_cache.h"

#include <algorithm>

#include "host/layout/wire.h"

namespace weft {
namespace {

bool is_large(const FlatLayout& layout) {
  return layout.pieces().size() > kMostPiecesOfSmallLayout;
}

}  // namespace

std::optional<std::uint32_t> LayoutMirror::find(const FlatLayout& layout) {
  for (std::uint32_t slot = 0; slot < entries_.size(); ++slot) {
    Entry& entry = entries_[slot];
    if (entry.layout != nullptr && *entry.layout == layout) {
      if (entry.layout.get() != &layout) {
        entry.layout = layout.shared_from_this();  // so that the next comparison is of addresses
      }
      entry.last_use = ++uses_;
      return slot;
    }
  }
  return std::nullopt;
}

std::uint32_t LayoutMirror::assign(const FlatLayout& layout) {
  entries_.resize(kLayoutSlots);
  const auto is_older = [](const Entry& one, const Entry& other) { return one.last_use < other.last_use; };
  const auto large = entries_.begin() + kLargeLayoutSlot;
  const auto entry = is_large(layout) ? large : std::min_element(large + 1, entries_.end(), is_older);
  *entry = {layout.shared_from_this(), ++uses_};
  return static_cast<std::uint32_t>(entry - entries_.begin());
}

Result<LayoutPtr> LayoutCache::store(std::uint32_t slot, Bytes encoded) {
  if (slot >= kLayoutSlots) {
    return error(Code::kInvalidArgument, "layout slot ", slot, " is not below ", kLayoutSlots);
  }
  layouts_.resize(kLayoutSlots);
  layouts_[slot] = nullptr;
  Result<LayoutPtr> layout = decode_layout(encoded);
  WEFT_TRY(layout.status());
  if (is_large(**layout) && slot != kLargeLayoutSlot) {
    return error(Code::kInvalidArgument, "a layout of ", (*layout)->pieces().size(),
                 " pieces is too large for slot ", slot);
  }
  layouts_[slot] = *layout;
  return layout;
}

Result<LayoutPtr> LayoutCache::find(std::uint32_t slot) const {
  if (slot >= layouts_.size() || layouts_[slot] == nullptr) {
    return error(Code::kInvalidArgument, "slot ", slot, " holds no layout");
  }
  return layouts_[slot];
}

}  // namespace weft
