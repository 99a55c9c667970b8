#pragma once

#include <initializer_list>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {

// What the caller says that an address is.
enum class Side : std::uint8_t { kAny, kHost, kDevice };

// Rows of bytes, in slices.
struct Box {
  std::size_t row_bytes = 0;
  std::size_t rows = 1;
  std::size_t slices = 1;

  bool is_empty() const { return row_bytes == 0 || rows == 0 || slices == 0; }
  std::size_t size_bytes() const { return row_bytes * rows * slices; }
};

// Where a call says that a box lies.
struct Place {
  CUdeviceptr address = 0;
  Side side = Side::kDevice;
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

// The memory of a box that a stream reads or writes.
struct Span {
  AllocationPointer allocation;  // null for pageable memory
  std::byte* data = nullptr;
  Place place;

  bool is_pageable() const { return allocation == nullptr; }
  bool is_on_device() const { return allocation != nullptr && !allocation->is_on_host(); }
  bool is_hidden_from_cpu() const { return allocation != nullptr && allocation->is_hidden_from_cpu(); }
  bool asks_for_synchronous_memops(const Context& context) const;
  // Rows are numbered through all slices.
  std::byte* row(const Box& box, std::size_t number) const {
    return data + number / box.rows * place.slice_pitch + number % box.rows * place.row_pitch;
  }
};

// Fails the call unless the box, which is not empty, lies in one allocation or in pageable memory.
Span resolve(const Place& place, const Box& box);

// For a stream's thread. If the memory of a span has been freed, this reports it and faults the context.
bool are_alive(Stream& stream, std::string_view what, std::initializer_list<const Span*> spans);

}  // namespace weft::gpusim
