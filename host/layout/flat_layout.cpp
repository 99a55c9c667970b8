#include "host/layout/flat_layout.h"

#include <algorithm>

#include "host/base/hash.h"
#include "host/layout/checked.h"

namespace weft {
namespace {

std::size_t depth_of(std::span<const Piece> pieces) {
  std::vector<std::uint32_t> list_depths(pieces.size());  // by the index of a list's first piece
  std::size_t list = 0;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const Piece& piece = pieces[index];
    if (piece.packed_offset == 0) {
      list = index;
    }
    const std::uint32_t below = piece.is_leaf() ? 0 : list_depths[piece.first_child];
    list_depths[list] = std::max(list_depths[list], below + 1);
  }
  return list_depths.back();
}

}  // namespace

std::uint64_t hash_pieces(std::span<const Piece> pieces) {
  std::uint64_t hash = 0;
  for (const Piece& piece : pieces) {
    hash = scramble(hash ^ static_cast<std::uint64_t>(piece.offset));
    hash = scramble(hash ^ static_cast<std::uint64_t>(piece.stride));
    hash = scramble(hash ^ piece.count);
    hash = scramble(hash ^ piece.unit_bytes);
    hash = scramble(hash ^ (std::uint64_t{piece.first_child} << 32 | piece.children));
  }
  return hash;
}

FlatLayout::FlatLayout(std::vector<Piece> pieces, OffsetRange bounds, OffsetRange true_bounds)
    : pieces_(std::move(pieces)),
      bounds_(bounds),
      true_bounds_(true_bounds),
      fingerprint_(hash_combine(hash_combine(hash_pieces(pieces_), bounds.begin), bounds.end)),
      depth_(depth_of(pieces_)) {}

bool FlatLayout::operator==(const FlatLayout& other) const {
  return this == &other ||
         (fingerprint_ == other.fingerprint_ && bounds_ == other.bounds_ && pieces_ == other.pieces_);
}

Result<OffsetRange> span_of(const FlatLayout& layout, std::size_t count) {
  if (count == 0 || layout.size_bytes() == 0) {
    return OffsetRange{};
  }
  Checked checked;
  checked.multiply(count, layout.size_bytes());
  const OffsetRange span = checked.spread(layout.true_bounds(), 0, count, layout.extent());
  if (checked.overflowed()) {
    return error(Code::kInvalidArgument, count, " copies of a layout of ", layout.size_bytes(),
                 " bytes with an extent of ", layout.extent(), " do not fit in an address space");
  }
  return span;
}

Result<OffsetRange> span_of(const View& view) {
  if (view.is_contiguous()) {
    return OffsetRange{0, static_cast<std::int64_t>(view.size)};
  }
  return span_of(*view.layout, divide_up(view.size, view.layout->size_bytes()));
}

}  // namespace weft
