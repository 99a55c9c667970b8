#include "host/layout/builders.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <unordered_map>
#include <vector>

#include "host/layout/checked.h"

namespace weft {
namespace {

Status too_large() {
  return error(Code::kInvalidArgument, "the layout's size or bounds do not fit in 63 bits");
}

bool have_one_shape(Piece one, const Piece& other) {
  one.offset = other.offset;
  return one == other;
}

// Joins elements into one layout. Bounds are checked before pieces are touched, and every offset of a piece
// is a distance within the true bounds, so arithmetic on pieces cannot overflow.
class Builder {
 public:
  // Adds `count` blocks, `stride` apart, of `block_length` consecutive elements.
  void add(const FlatLayout& element, std::int64_t offset, std::size_t block_length, std::size_t count = 1,
           std::int64_t stride = 0);
  Result<LayoutPtr> finish();

 private:
  void append(const Piece& piece);
  Piece import(const FlatLayout& element);
  Piece repeat(Piece piece, std::size_t count, std::int64_t stride);
  Piece enclose(std::span<Piece> list);
  bool fold_progressions();

  Checked checked_;
  std::int64_t size_bytes_ = 0;
  std::optional<OffsetRange> bounds_;
  std::optional<OffsetRange> true_bounds_;
  std::vector<Piece> top_;     // with offsets from the origin
  std::vector<Piece> pieces_;  // finished lists, no two of them equal
  std::unordered_multimap<std::uint64_t, Piece> lists_by_hash_;
  std::unordered_map<const FlatLayout*, Piece> imported_roots_;
};

void Builder::add(const FlatLayout& element, std::int64_t offset, std::size_t block_length, std::size_t count,
                  std::int64_t stride) {
  if (block_length == 0 || count == 0) {
    return;
  }
  const auto widen = [&](std::optional<OffsetRange>& whole, OffsetRange unit) {
    const OffsetRange block = checked_.spread(unit, offset, block_length, element.extent());
    const OffsetRange blocks = checked_.spread(block, 0, count, stride);
    whole = checked_.join(whole.value_or(blocks), blocks);
  };
  widen(bounds_, {element.lower_bound(), element.upper_bound()});
  if (element.size_bytes() == 0) {
    return;
  }
  widen(true_bounds_, element.true_bounds());
  const std::int64_t block_bytes = checked_.multiply(block_length, element.size_bytes());
  size_bytes_ = checked_.add(size_bytes_, checked_.multiply(count, block_bytes));
  if (!checked_.overflowed()) {
    Piece piece = repeat(repeat(import(element), block_length, element.extent()), count, stride);
    piece.offset += offset;
    append(piece);
  }
}

void Builder::append(const Piece& piece) {
  if (!top_.empty() && top_.back().is_run() && piece.is_run() &&
      piece.offset - top_.back().offset == static_cast<std::int64_t>(top_.back().unit_bytes)) {
    top_.back().unit_bytes += piece.unit_bytes;
  } else {
    top_.push_back(piece);
  }
}

// Copies an element's lists, once, and returns its root.
Piece Builder::import(const FlatLayout& element) {
  if (element.root().is_leaf()) {
    return element.root();
  }
  const auto [known, is_new] = imported_roots_.try_emplace(&element);
  if (!is_new) {
    return known->second;
  }
  const std::span<const Piece> pieces = element.pieces();
  std::vector<std::uint32_t> moved_to(pieces.size());
  std::vector<Piece> list;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    if (pieces[index].packed_offset == 0 && !list.empty()) {
      moved_to[index - list.size()] = enclose(list).first_child;
      list.clear();
    }
    Piece& piece = list.emplace_back(pieces[index]);
    piece.first_child = piece.is_leaf() ? 0 : moved_to[piece.first_child];
  }
  return known->second = list.front();
}

Piece Builder::repeat(Piece piece, std::size_t count, std::int64_t stride) {
  if (count == 1) {
    return piece;
  }
  if (piece.is_run() && stride == static_cast<std::int64_t>(piece.unit_bytes)) {
    piece.unit_bytes *= count;
    return piece;
  }
  if (piece.count > 1) {
    Checked own;
    if (own.multiply(piece.count, piece.stride) == stride && !own.overflowed()) {
      piece.count *= count;
      return piece;
    }
    piece = enclose({&piece, 1});
  }
  piece.count = count;
  piece.stride = stride;
  return piece;
}

// Makes one unit of `list`, and shares an equal list if there is one.
Piece Builder::enclose(std::span<Piece> list) {
  Piece unit{.offset = list.front().offset, .children = static_cast<std::uint32_t>(list.size())};
  for (Piece& piece : list) {
    piece.offset -= unit.offset;
    piece.packed_offset = unit.unit_bytes;
    unit.unit_bytes += piece.size_bytes();
  }
  const std::uint64_t hash = hash_pieces(list);
  const auto [first, last] = lists_by_hash_.equal_range(hash);
  for (auto candidate = first; candidate != last; ++candidate) {
    const Piece& known = candidate->second;
    if (known.children == unit.children &&
        std::equal(list.begin(), list.end(), pieces_.begin() + known.first_child)) {
      unit.first_child = known.first_child;
      return unit;
    }
  }
  unit.first_child = static_cast<std::uint32_t>(pieces_.size());
  pieces_.insert(pieces_.end(), list.begin(), list.end());
  lists_by_hash_.emplace(hash, unit);
  return unit;
}

// Replaces evenly spaced pieces of one shape with a single piece. Returns whether it found any.
bool Builder::fold_progressions() {
  const std::size_t before = top_.size();
  std::size_t kept = 0;
  for (std::size_t first = 0; first < before;) {
    const std::int64_t stride = first + 1 < before ? top_[first + 1].offset - top_[first].offset : 0;
    std::size_t end = first + 1;
    while (end < before && have_one_shape(top_[first], top_[end]) &&
           top_[end].offset - top_[end - 1].offset == stride) {
      ++end;
    }
    top_[kept++] = repeat(top_[first], end - first, stride);
    first = end;
  }
  top_.resize(kept);
  return kept < before;
}

Result<LayoutPtr> Builder::finish() {
  if (checked_.overflowed()) {
    return too_large();
  }
  while (fold_progressions()) {
    // Each pass finds one more dimension of a regular list.
  }
  if (top_.empty()) {
    top_.emplace_back();
  }
  const Piece root = top_.size() == 1 ? top_.front() : enclose(top_);
  pieces_.push_back(root);
  if (pieces_.size() > std::numeric_limits<std::uint32_t>::max()) {
    return error(Code::kOutOfResources, "the layout has ", pieces_.size(), " irregular pieces");
  }
  pieces_.shrink_to_fit();
  return LayoutPtr(std::make_shared<FlatLayout>(std::move(pieces_), bounds_.value_or(OffsetRange{}),
                                                true_bounds_.value_or(OffsetRange{})));
}

}  // namespace

Result<LayoutPtr> bytes_layout(std::size_t size_bytes) {
  const OffsetRange bounds{0, static_cast<std::int64_t>(size_bytes)};
  if (bounds.end < 0) {
    return too_large();
  }
  return LayoutPtr(
      std::make_shared<FlatLayout>(std::vector{Piece{.unit_bytes = size_bytes}}, bounds, bounds));
}

Result<LayoutPtr> repeated_layout(const FlatLayout& element, std::size_t count, std::int64_t stride) {
  return vector_layout(element, count, 1, stride);
}

Result<LayoutPtr> vector_layout(const FlatLayout& element, std::size_t count, std::size_t block_length,
                                std::int64_t stride) {
  Builder builder;
  builder.add(element, 0, block_length, count, stride);
  return builder.finish();
}

Result<LayoutPtr> indexed_layout(const FlatLayout& element, std::span<const LayoutBlock> blocks) {
  Builder builder;
  for (const LayoutBlock& block : blocks) {
    builder.add(element, block.offset, block.count);
  }
  return builder.finish();
}

Result<LayoutPtr> struct_layout(std::span<const LayoutField> fields) {
  Builder builder;
  for (const LayoutField& field : fields) {
    builder.add(*field.element, field.offset, field.count);
  }
  return builder.finish();
}

Result<LayoutPtr> resized_layout(const FlatLayout& layout, std::int64_t lower_bound, std::int64_t extent) {
  Checked checked;
  const OffsetRange bounds{lower_bound, checked.add(lower_bound, extent)};
  if (checked.overflowed()) {
    return too_large();
  }
  std::vector<Piece> pieces(layout.pieces().begin(), layout.pieces().end());
  return LayoutPtr(std::make_shared<FlatLayout>(std::move(pieces), bounds, layout.true_bounds()));
}

}  // namespace weft
