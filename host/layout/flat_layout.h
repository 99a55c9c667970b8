#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "host/base/status.h"
#include "host/layout/view.h"

namespace weft {

// The offsets [begin, end). The length of a range that this engine gives out fits in 63 bits.
struct OffsetRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t length() const { return end - begin; }
  bool operator==(const OffsetRange&) const = default;
};

// The one kind of node in a layout: `count` units, `stride` bytes apart. A unit is a run of bytes, or a list
// of further pieces. Here is a 3-D subarray, and a vector of structs with a gap in them:
//
//   planes x [rows x run]              elements x [run, run]
//
// No piece in a list is empty, a list's first piece has offset 0, and a list comes before all who use it.
struct Piece {
  std::int64_t offset = 0;  // of its first byte, from the first byte of its list
  std::int64_t stride = 0;  // 0 if there is one unit
  std::size_t count = 1;
  std::size_t unit_bytes = 0;
  std::size_t packed_offset = 0;  // the bytes that precede it in its list
  std::uint32_t first_child = 0;
  std::uint32_t children = 0;

  bool is_leaf() const { return children == 0; }
  bool is_run() const { return is_leaf() && count == 1; }
  std::size_t size_bytes() const { return count * unit_bytes; }
  bool operator==(const Piece&) const = default;
};

// An ordered set of bytes, given as offsets from an origin. It never changes, so threads may share it.
// host/layout/builders.h makes layouts.
class FlatLayout : public std::enable_shared_from_this<FlatLayout> {
 public:
  // The root is the last of `pieces`.
  FlatLayout(std::vector<Piece> pieces, OffsetRange bounds, OffsetRange true_bounds);

  std::size_t size_bytes() const { return root().size_bytes(); }
  // Consecutive copies lie one extent apart. The extent may be zero or negative.
  std::int64_t lower_bound() const { return bounds_.begin; }
  std::int64_t upper_bound() const { return bounds_.end; }
  std::int64_t extent() const { return bounds_.length(); }
  // What the data of one copy spans; {0, 0} if there is none.
  OffsetRange true_bounds() const { return true_bounds_; }
  // Whether any number of copies form one run.
  bool is_dense() const { return root().is_run() && static_cast<std::size_t>(extent()) == size_bytes(); }
  // The same in every process for layouts that were built alike.
  std::uint64_t fingerprint() const { return fingerprint_; }

  const Piece& root() const { return pieces_.back(); }
  std::span<const Piece> pieces() const { return pieces_; }
  // The number of pieces on the longest path from the root.
  std::size_t depth() const { return depth_; }

  bool operator==(const FlatLayout& other) const;

 private:
  std::vector<Piece> pieces_;
  OffsetRange bounds_;
  OffsetRange true_bounds_;
  std::uint64_t fingerprint_;
  std::size_t depth_;
};

using LayoutPtr = std::shared_ptr<const FlatLayout>;

std::uint64_t hash_pieces(std::span<const Piece> pieces);

// Addition that is defined for a null `origin`, from which offsets are absolute addresses.
inline std::byte* displace(const void* origin, std::int64_t offset) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(origin) +
                                      static_cast<std::uintptr_t>(offset));
}

// The offsets that `count` copies touch; {0, 0} if none. Fails if they, or the packed size, exceed 63 bits.
Result<OffsetRange> span_of(const FlatLayout& layout, std::size_t count);
// The same for a view, from its origin. A partial last copy counts as whole.
Result<OffsetRange> span_of(const View& view);

// A contiguous view where the copies form one run. For a `count` from outside, call span_of first.
inline View view_of(const void* origin, const FlatLayout& layout, std::size_t count,
                    MemorySpace* space = nullptr) {
  View view(Buffer{displace(origin, 0), count * layout.size_bytes(), space});
  if (view.size == 0) {
    return view;
  }
  if (layout.is_dense() || (count == 1 && layout.root().is_run())) {
    view.origin = displace(origin, layout.root().offset);
  } else {
    view.layout = &layout;
  }
  return view;
}

// What keeps a view's layout alive; null for a contiguous view.
inline LayoutPtr retain_layout(const View& view) {
  return view.is_contiguous() ? nullptr : view.layout->shared_from_this();
}

}  // namespace weft
