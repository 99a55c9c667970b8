// A queue from one writer to one reader, in shared memory:
//
//   | reader's position | cell 0 | cell 1 | ... | data ...................... | overhang |
//
// A message is one cell, a cache line that holds its stamp and, if they fit, its header and payload; what
// does not fit goes to the data area. The stamp is stored last and carries the message's number, so a cell
// never needs clearing. A record that reaches the end of the data area runs on into the overhang, and so is
// never split.
//
// A line takes as long to cross between cores as a whole small message, so both ends try to overlap those
// trips. While it waits, the reader asks for the lines that a message like the last would fill. And the
// writer of a long payload leaves interim stamps, by which the reader fetches the front while the rest is
// being written.

#pragma once

#include <algorithm>

#include "host/base/bytes.h"
#include "host/base/cpu.h"
#include "host/engine/transport.h"
#include "host/shm/atomic.h"
#include "host/shm/payload_writer.h"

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

struct alignas(kCacheLineBytes) Cell {
  static constexpr std::size_t kBodyBytes = 56;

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
  // In a stream each side asks for its cells this early, so that their trips between the cores overlap.
  static constexpr std::uint32_t kCellsAhead = 4;

  // Turns a stamp's number into that of an interim one, whose payload_bytes says how much has been written.
  static constexpr std::uint32_t kInterimBit = std::uint32_t{1} << 31;

  struct Record {
    std::byte* header;
    std::byte* payload;
    Position end;
  };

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
    const std::size_t skipped = header_fits ? 0 : round_up(header_bytes, kCacheLineBytes);
    const auto used = static_cast<std::uint32_t>(skipped + round_up(payload_bytes, kCacheLineBytes));
    return {header_fits ? body : data, data + skipped, {position.cells + 1, position.data_bytes + used}};
  }

  RingControl* control_ = nullptr;
  Cell* cells_ = nullptr;
  std::byte* data_ = nullptr;
  std::uint32_t cell_mask_ = 0;
  std::uint32_t data_mask_ = 0;
};

class RingWriter : private Ring {
 public:
  RingWriter() = default;
  explicit RingWriter(const Ring& ring) : Ring(ring) {}

  bool try_write(const Message& message) {
    const Record record = place(written_, message.header.size(), message.payload.size());
    if (!find_room_until(record.end)) [[unlikely]] {
      return false;
    }
    // The payload first: the reader polls the cell, so its stores should follow each other closely.
    std::size_t done = 0;
    for (; message.payload.size() - done > kStepBytes && !is_streaming(); done += kStepBytes) {
      write_payload_(record.payload + done, message.payload.data() + done, kStepBytes);
      const Stamp interim{record.end.cells ^ kInterimBit, 0, 0,
                          static_cast<std::uint16_t>(done + kStepBytes)};
      cell_at(written_).stamp.store(interim, std::memory_order_release);
    }
    write_payload_(record.payload + done, message.payload.data() + done, message.payload.size() - done);
    publish(record, message);
    return true;
  }

  // The same for a message that fits its cell, when the ring is known to have room.
  [[gnu::always_inline]] bool try_write_in_cell(const Message& message) {
    const std::size_t payload_offset = round_up(message.header.size(), 8);
    const std::uint32_t number = written_.cells + 1;
    if (payload_offset + message.payload.size() > Cell::kBodyBytes || number - read_.cells > cell_mask_ + 1) {
      return false;
    }
    Cell& cell = cell_at(written_);
    if (is_streaming()) {
      prefetch_for_writing(&cell_at({written_.cells + kCellsAhead}));
    }
    copy_words(cell.body + payload_offset, message.payload);
    copy_words(cell.body, message.header);
    cell.stamp.store(stamp_of(number, message), std::memory_order_release);
    written_.cells = number;
    claimed_bytes_ = 0;
    return true;
  }

  // The place of the next message's payload, or null if there is no room.
  std::byte* try_reserve(std::size_t header_bytes, std::size_t payload_bytes) {
    const Record record = place(written_, header_bytes, payload_bytes);
    return find_room_until(record.end) ? record.payload : nullptr;
  }

  // The payload is the front of that place.
  void commit(const Message& message) {
    const Record record = place(written_, message.header.size(), message.payload.size());
    if (record.payload != message.payload.data()) {
      // It has turned out small enough for the cell.
      copy_bytes(record.payload, message.payload.data(), message.payload.size());
    }
    publish(record, message);
  }

  // Ends a burst.
  void prefetch_next_record() {
    burst_start_ = written_.cells;
    prefetch_for_writing(&cell_at(written_));
    prefetch_lines_for_writing(data_at(written_), claimed_bytes_);
  }

  // For writers that take turns under a lock.
  Position position() const { return written_; }
  void resume_at(Position position) {
    written_ = position;
    read_ = control_->read.load(std::memory_order_acquire);
    // A writer that died may have stamped a cell and not recorded it.
    const Stamp stamp = cell_at(written_).stamp.load(std::memory_order_relaxed);
    if (stamp.number == written_.cells + 1) {
      written_ = place(written_, stamp.header_bytes, stamp.payload_bytes).end;
    }
  }

 private:
  // More messages in a row are a stream. Prefetching for fewer only disturbs the cell that the reader polls.
  static constexpr std::uint32_t kLongestExchange = 2;
  static constexpr std::size_t kStepBytes = 8 * kKiB;
  static constexpr std::uint32_t kMostClaimedBytes = 512;

  bool is_streaming() const { return written_.cells - burst_start_ >= kLongestExchange; }

  static Stamp stamp_of(std::uint32_t number, const Message& message) {
    return {number, message.handler, static_cast<std::uint8_t>(message.header.size()),
            static_cast<std::uint16_t>(message.payload.size())};
  }

  // A load that is wider than the store before it must wait until all earlier stores have reached the cache,
  // and those to a ring are slow. So this loads no more than a word at a time.
  [[gnu::always_inline]] static void copy_words(std::byte* to, Bytes from) {
    if (from.size() < 8) {
      copy_bytes(to, from.data(), from.size());
      return;
    }
    for (std::size_t offset = 0; offset + 8 < from.size(); offset += 8) {
      copy_word(to + offset, from.data() + offset);
    }
    copy_word(to + from.size() - 8, from.data() + from.size() - 8);
  }

  [[gnu::always_inline]] static void copy_word(std::byte* to, const std::byte* from) {
    auto word = read_as<std::uint64_t>({from, 8});
    asm("" : "+r"(word));  // or the compiler joins them again
    std::memcpy(to, &word, 8);
  }

  void publish(const Record& record, const Message& message) {
    copy_bytes(record.header, message.header.data(), message.header.size());
    cell_at(written_).stamp.store(stamp_of(record.end.cells, message), std::memory_order_release);
    const std::uint32_t used_bytes = record.end.data_bytes - written_.data_bytes;
    claimed_bytes_ = used_bytes <= kMostClaimedBytes ? used_bytes : 0;
    written_ = record.end;
  }

  bool find_room_until(Position end) { return has_room_until(end) || look_for_room_until(end); }

  bool has_room_until(Position end) const {
    return end.cells - read_.cells <= cell_mask_ + 1 && end.data_bytes - read_.data_bytes <= data_mask_ + 1;
  }

  bool look_for_room_until(Position end) {
    read_ = control_->read.load(std::memory_order_acquire);
    if (has_room_until(end)) {
      return true;
    }
    if (!control_->writer_is_blocked.load(std::memory_order_relaxed)) {
      control_->writer_is_blocked.store(true, std::memory_order_relaxed);
    }
    return false;
  }

  Position written_;
  Position read_;  // as last seen
  std::uint32_t burst_start_ = 0;
  std::uint32_t claimed_bytes_ = 0;  // of the next record's data, ahead of time
  PayloadWriter write_payload_;
};

class RingReader : private Ring {
 public:
  RingReader() = default;
  explicit RingReader(const Ring& ring) : Ring(ring) {}

  bool has_message() const {
    return cell_at(read_).stamp.load(std::memory_order_acquire).number == read_.cells + 1;
  }

  void prefetch_ahead() const { __builtin_prefetch(&cell_at({read_.cells + kCellsAhead})); }

  // For when there is no message yet, and one is likely to come.
  void anticipate() {
    prefetch_lines(data_at(read_), last_data_bytes_ <= most_watched_bytes_ ? last_data_bytes_ : 0);
    const Stamp stamp = cell_at(read_).stamp.load(std::memory_order_acquire);
    if (stamp.number == ((read_.cells + 1) ^ kInterimBit) && stamp.payload_bytes > fetched_bytes_) {
      touch_lines(data_at(read_) + fetched_bytes_, stamp.payload_bytes - fetched_bytes_);
      fetched_bytes_ = stamp.payload_bytes;
    }
  }

  // After has_message(). The message is valid during `consume`.
  template <class Consume>
  void read(Consume consume) {
    const Stamp stamp = cell_at(read_).stamp.load(std::memory_order_relaxed);
    const Record record = place(read_, stamp.header_bytes, stamp.payload_bytes);
    last_data_bytes_ = record.end.data_bytes - read_.data_bytes;
    fetched_bytes_ = 0;
    read_ = record.end;
    consume(
        Message{stamp.handler, {record.header, stamp.header_bytes}, {record.payload, stamp.payload_bytes}});
    control_->read.store(read_, std::memory_order_release);
  }

  // True once for each time that the writer found no room.
  bool take_blocked_writer() {
    if (!control_->writer_is_blocked.load(std::memory_order_relaxed)) [[likely]] {
      return false;
    }
    control_->writer_is_blocked.store(false, std::memory_order_relaxed);
    return true;
  }

 private:
  Position read_;
  std::uint32_t last_data_bytes_ = 0;
  std::uint32_t fetched_bytes_ = 0;  // of the next record's data
  std::size_t most_watched_bytes_ = PayloadWriter::most_watched_bytes();
};

}  // namespace weft::shm
