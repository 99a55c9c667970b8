// An origin sends each layout to a target once, and names it by its slot afterwards. Messages between the two
// stay in order, so the origin alone chooses the slots, and no answer is needed.
//
//   origin (LayoutMirror)                        target (LayoutCache)
//   find() fails, assign() --- slot, bytes --->  store()
//   find()                 --- slot ---------->  find()
//
// Large layouts all share one slot, so that a cache holds at most one of them.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/base/bytes.h"
#include "host/layout/flat_layout.h"

namespace weft {

constexpr std::uint32_t kLayoutSlots = 32;
constexpr std::uint32_t kLargeLayoutSlot = 0;
constexpr std::size_t kMostPiecesOfSmallLayout = 512;

// What one target holds of this process's layouts. Send messages in the order of the calls made for them.
class LayoutMirror {
 public:
  std::optional<std::uint32_t> find(const FlatLayout& layout);
  // Takes the slot that was unused for longest. The caller must send the layout, or call forget().
  std::uint32_t assign(const FlatLayout& layout);
  void forget(std::uint32_t slot) { entries_[slot] = {}; }

 private:
  struct Entry {
    LayoutPtr layout;
    std::uint64_t last_use = 0;
  };

  std::vector<Entry> entries_;
  std::uint64_t uses_ = 0;
};

// The layouts of one origin. Neither slots nor bytes are trusted.
class LayoutCache {
 public:
  // A failure leaves the slot empty.
  Result<LayoutPtr> store(std::uint32_t slot, Bytes encoded);
  Result<LayoutPtr> find(std::uint32_t slot) const;

 private:
  std::vector<LayoutPtr> layouts_;
};

}  // namespace weft
