#include "host/layout/cursor.h"

#include "host/base/flatten.h"
#include "host/layout/checked.h"

namespace weft {
namespace {

// Where it can, this continues the root's own stride, which makes for longer inner loops.
Piece copies_of(const FlatLayout& layout, std::size_t copies) {
  Piece piece = layout.root();
  if (piece.count == 1) {
    piece.count = copies;
    piece.stride = layout.extent();
    return piece;
  }
  Checked checked;
  if (copies == 1 ||
      (checked.multiply(piece.count, piece.stride) == layout.extent() && !checked.overflowed())) {
    piece.count *= copies;
    return piece;
  }
  return {.stride = layout.extent(),
          .count = copies,
          .unit_bytes = layout.size_bytes(),
          .first_child = static_cast<std::uint32_t>(layout.pieces().size() - 1),
          .children = 1};
}

}  // namespace

WEFT_FLATTEN Cursor::Cursor(const View& view, std::size_t offset) : remaining_(view.size - offset) {
  assert(offset <= view.size);
  if (remaining_ == 0) {
    return;
  }
  if (view.is_contiguous()) {
    whole_.unit_bytes = view.size;
  } else {
    const std::size_t layout_bytes = view.layout->size_bytes();
    whole_ = copies_of(*view.layout, view.size <= layout_bytes ? 1 : divide_up(view.size, layout_bytes));
    pieces_ = view.layout->pieces().data();
    if (view.layout->depth() > frames_.size()) {
      deep_frames_.resize(view.layout->depth());
      frames_end_ = deep_frames_.data();
    }
  }
  seek(view.origin, offset);
}

void Cursor::seek(std::byte* origin, std::size_t offset) {
  const auto starts_after = [](std::size_t byte, const Piece& child) { return byte < child.packed_offset; };
  const Piece* piece = &whole_;
  unit_ = origin;
  while (true) {
    const std::size_t units = offset < piece->unit_bytes ? 0 : offset / piece->unit_bytes;
    offset -= units * piece->unit_bytes;
    unit_ = displace(displace(unit_, piece->offset), static_cast<std::int64_t>(units) * piece->stride);
    units_left_ = piece->count - units;
    if (piece->is_leaf()) {
      break;
    }
    const Piece* const first = pieces_ + piece->first_child;
    const Piece* const end = first + piece->children;
    const Piece* const child = offset == 0 ? first : std::upper_bound(first, end, offset, starts_after) - 1;
    *frames_end_++ = {piece, child, end - 1, unit_, units_left_};
    offset -= child->packed_offset;
    piece = child;
  }
  leaf_ = piece;
  within_unit_ = offset;
}

}  // namespace weft
