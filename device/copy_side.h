#pragma once

// Describes views to kernels.

#include <span>

#include "device/copy_arguments.h"
#include "host/memory/memory_space.h"

namespace weft::device {

// The address of the byte at a spot, which tells where the data lives. A view's origin may be anywhere.
std::byte* first_byte(const Spot& spot);

inline bool fits_inline(const View& view) {
  return view.is_contiguous() || view.layout->pieces().size() <= kInlinePieces;
}

// For a view that fits inline.
void describe_inline(CopySide& side, const Spot& spot);

struct Listing {
  std::size_t pieces = 0;
  std::size_t size_bytes = 0;
};

// For any other: describes as many of the next `size_bytes` as `room` can hold the pieces of, and at least
// one. The caller takes the pieces to the device, and sets side.table.
Listing describe_in_table(CopySide& side, const Spot& spot, std::size_t size_bytes, std::span<Piece> room);

}  // namespace weft::device
