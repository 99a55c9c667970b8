#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "host/layout/flat_layout.h"

// Offsets and strides are in bytes, and may be negative. A builder fails if a size or a bound exceeds 63
// bits. The result's bounds enclose those of its elements, with no padding, and it does not refer to them.
namespace weft {

// `count` consecutive copies of an element, the first at `offset`.
struct LayoutBlock {
  std::int64_t offset = 0;
  std::size_t count = 0;
};

struct LayoutField {
  std::int64_t offset = 0;
  std::size_t count = 0;
  const FlatLayout* element = nullptr;
};

Result<LayoutPtr> bytes_layout(std::size_t size_bytes);
Result<LayoutPtr> repeated_layout(const FlatLayout& element, std::size_t count, std::int64_t stride);
// `count` blocks of `block_length` consecutive elements.
Result<LayoutPtr> vector_layout(const FlatLayout& element, std::size_t count, std::size_t block_length,
                                std::int64_t stride);
Result<LayoutPtr> indexed_layout(const FlatLayout& element, std::span<const LayoutBlock> blocks);
Result<LayoutPtr> struct_layout(std::span<const LayoutField> fields);
Result<LayoutPtr> resized_layout(const FlatLayout& layout, std::int64_t lower_bound, std::int64_t extent);

}  // namespace weft
