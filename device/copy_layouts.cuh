#pragma once

// Copies between two layouts. A thread gathers 16 packed bytes in registers and scatters them again, so each
// side gets the widest accesses that its own runs and alignment allow. No thread waits for another.
//
// A CopySide must be a __grid_constant__ parameter or lie in memory: a copy of it would go on the stack.

#include <cstdint>

#include "device/copy_arguments.h"

namespace weft::device {

struct alignas(kChunkBytes) Chunk {
  std::uint64_t low;
  std::uint64_t high;
};

// A byte, and how many follow it without a gap, itself included.
struct Run {
  std::uintptr_t address;
  std::size_t size_bytes;

  __device__ bool holds_aligned_chunk() const {
    return size_bytes >= kChunkBytes && address % kChunkBytes == 0;
  }
};

// The last child of `parent` that starts at or before packed byte `offset` of its unit.
__device__ inline const Piece* child_at(const Piece* pieces, const Piece& parent, std::size_t offset) {
  const Piece* child = pieces + parent.first_child;
  for (std::uint32_t count = parent.children; count > 1; count -= count / 2) {
    if (child[count / 2].packed_offset <= offset) {
      child += count / 2;
    }
  }
  return child;
}

// Byte `position` of the copy.
__device__ inline Run locate(const CopySide& side, std::size_t position) {
  const Piece* pieces = side.table != nullptr ? side.table : side.pieces;
  const Piece* piece = &side.whole;
  auto address = reinterpret_cast<std::uintptr_t>(side.origin);
  std::size_t offset = side.offset + position;
  while (true) {
    const std::size_t unit_bytes = piece->unit_bytes;
    address += piece->offset;
    if (offset >= unit_bytes) {
      const std::size_t units = offset / unit_bytes;
      address += units * piece->stride;
      offset -= units * unit_bytes;
    }
    if (piece->children == 0) {
      return {address + offset, unit_bytes - offset};
    }
    piece = child_at(pieces, *piece, offset);
    offset -= piece->packed_offset;
  }
}

// Calls `visit(address, width, at)` for `length` bytes from `position` on, of which `run` has the first. Each
// word is aligned both in memory and at byte `at` of a chunk, so it never spans the chunk's halves.
template <class Visit>
__device__ inline void for_each_word(const CopySide& side, std::size_t position, unsigned int length, Run run,
                                     Visit visit) {
#pragma unroll 1
  for (unsigned int at = 0; at < length;) {
    if (run.size_bytes == 0) {
      run = locate(side, position + at);
    }
    const unsigned int alignments = static_cast<unsigned int>(run.address) | at | sizeof(std::uint64_t);
    unsigned int width = alignments & (0U - alignments);
    while (width > run.size_bytes || width > length - at) {
      width /= 2;
    }
    visit(run.address, width, at);
    run = {run.address + width, run.size_bytes - width};
    at += width;
  }
}

__device__ inline std::uint64_t load_word(std::uintptr_t address, unsigned int width) {
  switch (width) {
    case 8:
      return *reinterpret_cast<const std::uint64_t*>(address);
    case 4:
      return *reinterpret_cast<const std::uint32_t*>(address);
    case 2:
      return *reinterpret_cast<const std::uint16_t*>(address);
    default:
      return *reinterpret_cast<const std::uint8_t*>(address);
  }
}

__device__ inline void store_word(std::uintptr_t address, unsigned int width, std::uint64_t word) {
  switch (width) {
    case 8:
      *reinterpret_cast<std::uint64_t*>(address) = word;
      break;
    case 4:
      *reinterpret_cast<std::uint32_t*>(address) = static_cast<std::uint32_t>(word);
      break;
    case 2:
      *reinterpret_cast<std::uint16_t*>(address) = static_cast<std::uint16_t>(word);
      break;
    default:
      *reinterpret_cast<std::uint8_t*>(address) = static_cast<std::uint8_t>(word);
  }
}

// Both move `length` bytes, which is 1 to kChunkBytes.
__device__ inline Chunk gather(const CopySide& from, std::size_t position, unsigned int length) {
  const Run run = locate(from, position);
  if (length == kChunkBytes && run.holds_aligned_chunk()) {
    return *reinterpret_cast<const Chunk*>(run.address);
  }
  Chunk chunk{};
  for_each_word(from, position, length, run,
                [&](std::uintptr_t address, unsigned int width, unsigned int at) {
                  const std::uint64_t word = load_word(address, width) << (at % 8 * 8);
                  chunk.low |= at < 8 ? word : 0;
                  chunk.high |= at < 8 ? 0 : word;
                });
  return chunk;
}

__device__ inline void scatter(const CopySide& to, std::size_t position, unsigned int length, Chunk chunk) {
  const Run run = locate(to, position);
  if (length == kChunkBytes && run.holds_aligned_chunk()) {
    *reinterpret_cast<Chunk*>(run.address) = chunk;
    return;
  }
  for_each_word(to, position, length, run, [=](std::uintptr_t address, unsigned int width, unsigned int at) {
    store_word(address, width, (at < 8 ? +chunk.low : +chunk.high) >> (at % 8 * 8));
  });
}

// The share of thread `thread` of `threads` in copying the packed bytes [begin, end).
__device__ inline void copy_layouts(const CopySide& to, const CopySide& from, std::size_t begin,
                                    std::size_t end, std::size_t thread, std::size_t threads) {
  for (std::size_t position = begin + thread * kChunkBytes; position < end;
       position += threads * kChunkBytes) {
    const auto length = static_cast<unsigned int>(min(end - position, kChunkBytes));
    scatter(to, position, length, gather(from, position, length));
  }
}

}  // namespace weft::device
