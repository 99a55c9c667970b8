#pragma once

// What the host tells a kernel about a copy between layouts.

#include <cstddef>

#include "host/layout/flat_layout.h"

namespace weft::device {

constexpr unsigned int kCopyThreads = 256;
// A thread moves this many packed bytes at a time.
constexpr std::size_t kChunkBytes = 16;
// Enough for any vector or subarray, and for most structs.
constexpr std::size_t kInlinePieces = 16;

// A view from some packed offset on. The counts of the pieces are not read: the size of the copy bounds them.
struct CopySide {
  std::byte* origin = nullptr;
  std::size_t offset = 0;
  Piece whole;                   // all copies of the layout; its children, and theirs, index the pieces
  const Piece* table = nullptr;  // the pieces in device memory, or null if they are those below
  Piece pieces[kInlinePieces];
};

struct CopyArguments {
  CopySide to;
  CopySide from;
  std::size_t size_bytes = 0;
};

static_assert(sizeof(CopyArguments) <= 4096, "the most that every driver passes to a kernel");

}  // namespace weft::device
