#include "device/copy_side.h"

#include <algorithm>
#include <cstdint>

#include "host/layout/cursor.h"

namespace weft::device {
namespace {

constexpr Piece kEndlessRun{.unit_bytes = SIZE_MAX};

void describe_layout(CopySide& side, const Spot& spot, Piece* room) {
  const FlatLayout& layout = *spot.view.layout;
  side.origin = spot.view.origin;
  side.offset = spot.offset;
  side.whole = {.stride = layout.extent(),
                .unit_bytes = layout.size_bytes(),
                .first_child = static_cast<std::uint32_t>(layout.pieces().size() - 1),
                .children = 1};
  std::copy(layout.pieces().begin(), layout.pieces().end(), room);
}

// One list of leaves, whose offsets are addresses.
Listing list_runs(CopySide& side, const Spot& spot, std::size_t size_bytes, std::span<Piece> room) {
  Cursor cursor(spot.view, spot.offset);
  Listing listed;
  while (listed.size_bytes < size_bytes && listed.pieces < room.size()) {
    const Runs runs = cursor.peek(size_bytes - listed.size_bytes);
    room[listed.pieces++] = {.offset = reinterpret_cast<std::intptr_t>(runs.first),
                             .stride = runs.stride,
                             .count = runs.count,
                             .unit_bytes = runs.run_bytes,
                             .packed_offset = listed.size_bytes};
    listed.size_bytes += runs.size_bytes();
    cursor.advance(runs.size_bytes());
  }
  side.origin = nullptr;
  side.offset = 0;
  side.whole = {.unit_bytes = listed.size_bytes, .children = static_cast<std::uint32_t>(listed.pieces)};
  return listed;
}

}  // namespace

std::byte* first_byte(const Spot& spot) {
  return weft::first_byte(spot.view, spot.offset);
}

void describe_inline(CopySide& side, const Spot& spot) {
  side.table = nullptr;
  if (spot.view.is_contiguous()) {
    side.origin = spot.view.origin;
    side.offset = spot.offset;
    side.whole = kEndlessRun;
  } else {
    describe_layout(side, spot, side.pieces);
  }
}

Listing describe_in_table(CopySide& side, const Spot& spot, std::size_t size_bytes, std::span<Piece> room) {
  const FlatLayout& layout = *spot.view.layout;
  // A short copy has fewer runs than the layout has pieces.
  if (layout.pieces().size() > std::min(room.size(), size_bytes)) {
    return list_runs(side, spot, size_bytes, room);
  }
  describe_layout(side, spot, room.data());
  return {layout.pieces().size(), size_bytes};
}

}  // namespace weft::device
