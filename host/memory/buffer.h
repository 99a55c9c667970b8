#pragma once

#include <cstddef>

#include "host/base/bytes.h"

namespace weft {

class MemorySpace;

// Borrowed, contiguous memory and the space that it lives in. An operation only reads a buffer that is its
// input.
struct Buffer {
  std::byte* data = nullptr;
  std::size_t size = 0;
  MemorySpace* space = nullptr;  // null for memory that the CPU reads and writes itself

  static Buffer host(const void* data, std::size_t size) {
    return {static_cast<std::byte*>(const_cast<void*>(data)), size};
  }
  static Buffer host(Bytes bytes) { return host(bytes.data(), bytes.size()); }

  bool on_host() const { return space == nullptr; }
  Bytes bytes() const { return {data, size}; }
  Buffer slice(std::size_t offset, std::size_t length) const { return {data + offset, length, space}; }
};

}  // namespace weft
