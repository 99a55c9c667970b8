#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

namespace weft {

class FlatLayout;
class Layout;

namespace detail {
const FlatLayout& flat(const Layout& layout);
}

// The shape of data in memory: an ordered set of bytes, given as offsets from an origin. Offsets and strides
// are in bytes and may be negative. A layout never changes, is cheap to copy, needs no Runtime, and may be
// destroyed while an operation uses it. Making one throws weft::Error if a size or a bound exceeds 63 bits.
class Layout {
 public:
  struct Dimension {
    std::size_t count;
    std::ptrdiff_t stride_bytes;
  };
  struct Block {
    std::ptrdiff_t offset_bytes;
    std::size_t size_bytes;
  };
  struct Field;

  static Layout contiguous(std::size_t size_bytes);
  template <class T>
  static Layout of(std::size_t count = 1) {
    return contiguous(sizeof(T)).repeated(count);
  }
  // `count` blocks, whose starts are `stride_bytes` apart.
  static Layout strided(std::size_t count, std::size_t block_bytes, std::ptrdiff_t stride_bytes);
  // A grid of blocks. The last dimension varies fastest, as in a C array.
  static Layout strided(std::span<const Dimension> dimensions, std::size_t block_bytes);
  static Layout strided(std::initializer_list<Dimension> dimensions, std::size_t block_bytes);
  static Layout indexed(std::span<const Block> blocks);
  static Layout indexed(std::initializer_list<Block> blocks);
  // Other layouts, in order, each at an offset.
  static Layout nested(std::span<const Field> fields);
  static Layout nested(std::initializer_list<Field> fields);

  // Copies of this layout: one extent apart, `stride_bytes` apart, or at the given offsets.
  Layout repeated(std::size_t count) const;
  Layout repeated(std::size_t count, std::ptrdiff_t stride_bytes) const;
  Layout repeated_at(std::span<const std::ptrdiff_t> offsets_bytes) const;
  // The same data with another extent, such as that of a struct with padding at its end.
  Layout with_extent(std::ptrdiff_t extent_bytes) const;

  // There is no move, which would leave a layout without a value.
  Layout(const Layout&) = default;
  Layout& operator=(const Layout&) = default;
  ~Layout() = default;

  // Of the data alone.
  std::size_t size_bytes() const;
  std::ptrdiff_t extent_bytes() const;
  // The data lies at the offsets [begin_offset(), end_offset()).
  std::ptrdiff_t begin_offset() const;
  std::ptrdiff_t end_offset() const;

  // Copy packed bytes [first_byte, first_byte + packed.size()) out of, or into, the host memory at `origin`.
  void pack(const void* origin, std::span<std::byte> packed, std::size_t first_byte = 0) const;
  void unpack(void* origin, std::span<const std::byte> packed, std::size_t first_byte = 0) const;

 private:
  friend const FlatLayout& detail::flat(const Layout& layout);

  explicit Layout(std::shared_ptr<const FlatLayout> flat) : flat_(std::move(flat)) {}

  std::shared_ptr<const FlatLayout> flat_;
};

struct Layout::Field {
  std::ptrdiff_t offset_bytes;
  Layout layout;
};

inline const FlatLayout& detail::flat(const Layout& layout) {
  return *layout.flat_;
}

}  // namespace weft
