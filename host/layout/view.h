#pragma once

#include <cstddef>
#include <span>

#include "host/memory/buffer.h"

namespace weft {

class FlatLayout;

// Borrowed memory of any shape: copies of a layout, one extent apart, until `size` bytes are covered. The
// last copy may be partial. Whoever keeps a view past a call also keeps its layout alive.
struct View {
  View() = default;
  View(const Buffer& buffer) : origin(buffer.data), size(buffer.size), space(buffer.space) {}

  std::byte* origin = nullptr;  // what the layout's offsets count from
  std::size_t size = 0;         // of the data alone, as when it is packed
  MemorySpace* space = nullptr;
  const FlatLayout* layout = nullptr;  // null for contiguous memory

  bool on_host() const { return space == nullptr; }
  bool is_contiguous() const { return layout == nullptr; }
  // Of a contiguous view.
  Buffer buffer() const { return {origin, size, space}; }
};

}  // namespace weft
