// A queue from one writer to one reader, in shared memory:
//
//   | reader's position | cell 0 | cell 1 | ... | data ...................... | overhang |
//
// A message is one cell, a cache line that holds its stamp and, if they fit, its header and payload; what
// does not fit goes to the data area. The stamp is stored last and carries the message's number, so it
// never needs clearing. A record that reaches the end of the data area runs on into the overhang, and so is
// never split.
//
// A stream is as fast as its lines can cross between cores. So a message whose header differs from the last
// only in its final four bytes, as a tag does, is a sequel in what is left of that cell:
//
//   | stamp | header | payload | sequel | payload | sequel | payload |
//
// The writer clears each sequel's place before it publishes what precedes it, and the reader holds the cell
// back until the next one is stamped.
//
// A line takes as long to cross between cores as a whole small message, so both ends try to overlap those
// trips. While it waits, the reader asks for the lines that a message like the last would fill. And the
// writer of a long payload leaves interim stamps, by which the reader fetches the front while the rest is
// being written.

#pragma once

#include <algorithm>

#include "host/base/bytes.h"
#include "host/engine/transport.h"
#include "host/shm/atomic.h"

namespace weft::shm {

// Counts of what has passed. They wrap.
struct alignas(8) Position {
  std::uint32_t cells = 0;
  std::uint32_t data_bytes = 0;
};

struct alignas(8) Stamp {
  std::uint32_t number;  // of the message, from 1
  HandlerId handler;
  std::uint8_t header_bytes;
  std::uint16_t payload_bytes;
};

struct alignas(8) Sequel {
  std::uint32_t end_of_header;
  std::uint16_t payload_bytes;
  std::uint16_t is_there;
};

struct alignas(kCacheLineBytes) Cell {
  static constexpr std::size_t kBodyBytes = 56;
  static constexpr std::size_t kMostMessages = 6;  // with its sequels

  Atomic<Stamp> stamp;  // released by the writer, acquired by the reader
  std::byte body[kBodyBytes];
};
static_assert(sizeof(Cell) == kCacheLineBytes && Atomic<Stamp>::is_always_lock_free);

// Two lines, since CPUs fetch them in pairs.
struct alignas(2 * kCacheLineBytes) RingControl {
  Atomic<Position> read;  // released by the reader, acquired by a writer that finds the ring full
  Atomic<bool> writer_is_blocked;
};

// Where the parts of one ring lie.
class Ring {
 public:
  Ring() = default;
  // `data_bytes` is a power of two.
  Ring(std::byte* start, std::size_t data_bytes)
      : control_(reinterpret_cast<RingControl*>(start)),
        cells_(reinterpret_cast<Cell*>(control_ + 1)),
        data_(reinterpret_cast<std::byte*>(cells_ + cell_count(data_bytes))),
        cell_mask_(static_cast<std::uint32_t>(cell_count(data_bytes) - 1)),
        data_mask_(static_cast<std::uint32_t>(data_bytes - 1)) {}

  static constexpr std::size_t cell_count(std::size_t data_bytes) { return data_bytes / kKiB; }
  static constexpr std::size_t max_payload_bytes(std::size_t data_bytes) {
    return std::min(data_bytes / 8, 32 * kKiB);
  }
  static constexpr std::size_t footprint(std::size_t data_bytes) {
    const std::size_t overhang = max_payload_bytes(data_bytes) + 256;  // and the longest header
    return sizeof(RingControl) + cell_count(data_bytes) * sizeof(Cell) + data_bytes + overhang;
  }

 protected:
  // Turns a stamp's number into that of an interim one, whose payload_bytes says how much has been written.
  static constexpr std::uint32_t kInterimBit = std::uint32_t{1} << 31;

  // Only headers of this size have sequels.
  struct SeriesHeader {
    std::uint64_t front;
    std::uint32_t middle;
    std::uint32_t end;
  };
  // A sequel's longer payload lies in the data area, as any other's would.
  static constexpr std::size_t kMostBytesBesideHeader = Cell::kBodyBytes - sizeof(SeriesHeader);

  struct Record {
    std::byte* header;
    std::byte* payload;
    Position end;
  };

  // The place for a sequel after a payload that starts at `start` if it lies in the cell. It is released by
  // the writer and acquired by the reader. Null if the cell is full.
  static Atomic<Sequel>* sequel_after(std::byte* start, std::size_t payload_bytes) {
    std::byte* end = start + (payload_bytes <= kMostBytesBesideHeader ? round_up(payload_bytes, 8) : 0);
    return bytes_left_from(end) == 0 ? nullptr : reinterpret_cast<Atomic<Sequel>*>(end);
  }
  static std::byte* rest_after(Atomic<Sequel>& sequel) { return reinterpret_cast<std::byte*>(&sequel + 1); }
  static std::size_t bytes_left_from(const std::byte* place_in_cell) {
    return -reinterpret_cast<std::uintptr_t>(place_in_cell) % sizeof(Cell);
  }
  static std::uint32_t padded_to_lines(std::size_t size_bytes) {
    return static_cast<std::uint32_t>(round_up(size_bytes, kCacheLineBytes));
  }

  Cell& cell_at(Position position) const { return cells_[position.cells & cell_mask_]; }
  std::byte* data_at(Position position) const { return data_ + (position.data_bytes & data_mask_); }

  // Writer and reader place a message by the same rule, from its two sizes.
  Record place(Position position, std::size_t header_bytes, std::size_t payload_bytes) const {
    std::byte* body = cell_at(position).body;
    const std::size_t payload_offset = round_up(header_bytes, 8);
    if (payload_offset + payload_bytes <= Cell::kBodyBytes) [[likely]] {
      return {body, body + payload_offset, {position.cells + 1, position.data_bytes}};
    }
    std::byte* data = data_at(position);
    const bool header_fits = header_bytes <= Cell::kBodyBytes;
    const std::uint32_t skipped = header_fits ? 0 : padded_to_lines(header_bytes);
    const std::uint32_t used = skipped + padded_to_lines(payload_bytes);
    return {header_fits ? body : data, data + skipped, {position.cells + 1, position.data_bytes + used}};
  }

  RingControl* control_ = nullptr;
  Cell* cells_ = nullptr;
  std::byte* data_ = nullptr;
  std::uint32_t cell_mask_ = 0;
  std::uint32_t data_mask_ = 0;
};

}  // namespace weft::shm
