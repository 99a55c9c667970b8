#pragma once

#include "host/base/cpu.h"
#include "host/shm/payload_writer.h"
#include "host/shm/ring.h"

namespace weft::shm {

class RingReader : private Ring {
 public:
  RingReader() = default;
  explicit RingReader(const Ring& ring) : Ring(ring) {}

  bool has_message() const {
    return cell_at(read_).stamp.load(std::memory_order_relaxed).number == read_.cells + 1 ||
           (next_sequel_ != nullptr && next_sequel_->load(std::memory_order_relaxed).is_there != 0);
  }

  // After has_message(), and only a hint.
  HandlerId next_handler() const {
    const bool is_sequel =
        next_sequel_ != nullptr && next_sequel_->load(std::memory_order_relaxed).is_there != 0;
    return is_sequel ? series_handler_ : cell_at(read_).stamp.load(std::memory_order_relaxed).handler;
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
    const std::uint32_t data_bytes_before = read_.data_bytes;
    Stamp stamp{};
    SeriesHeader header{};
    const Sequel sequel = look(next_sequel_, stamp);
    consume(sequel.is_there != 0 ? pass_sequel(sequel, header) : pass_cell(stamp));
    last_data_bytes_ = read_.data_bytes - data_bytes_before;
    give_back();
  }

  // Reads one handler's short messages of the kind that has sequels, until `take(header, payload)` gives
  // false and so leaves one. Gives their number. It makes no call of its own.
  template <class Take>
  [[gnu::always_inline]] std::size_t read_run(HandlerId handler, std::size_t most_messages, Take take) {
    if (next_sequel_ != nullptr && series_handler_ != handler) {
      return 0;  // a sequel may yet come
    }
    for (std::uint32_t ahead = 1; ahead < kCellsAhead; ++ahead) {
      __builtin_prefetch(&cell_at({read_.cells + ahead}));
    }
    Atomic<Sequel>* next = next_sequel_;
    std::size_t count = 0;
    for (; count < most_messages; ++count) {
      Stamp stamp{};
      Sequel sequel = look(next, stamp);
      const bool starts_cell = sequel.is_there == 0;
      if (starts_cell) [[unlikely]] {
        if (stamp.number != read_.cells + 1 || stamp.handler != handler ||
            stamp.header_bytes != sizeof(SeriesHeader)) {
          break;
        }
        prefetch_ahead();
        sequel = {read_as<SeriesHeader>(cell_at(read_).body).end, stamp.payload_bytes};
      }
      std::byte* const rest = starts_cell ? cell_at(read_).body + sizeof(SeriesHeader) : rest_after(*next);
      const SeriesHeader header = header_of(sequel, rest);
      if (sequel.payload_bytes <= kMostBytesBesideHeader) [[likely]] {
        if (!take(bytes_of(header), Bytes(rest, sequel.payload_bytes))) [[unlikely]] {
          break;
        }
      } else {
        if (sequel.payload_bytes > kMostBytesInRun) {
          break;
        }
        prefetch_lines(data_at({0, read_.data_bytes + kDataBytesAhead}), sequel.payload_bytes);
        if (!take(bytes_of(header), Bytes(data_at(read_), sequel.payload_bytes))) [[unlikely]] {
          break;
        }
        read_.data_bytes += padded_to_lines(sequel.payload_bytes);
      }
      read_.cells += starts_cell ? 1 : 0;
      next = sequel_after(rest, sequel.payload_bytes);
    }
    next_sequel_ = next;
    series_handler_ = handler;
    give_back();
    return count;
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
  // The writer gets its room back only at the end of a run.
  static constexpr std::size_t kMostBytesInRun = kKiB;
  // In a stream it asks for its lines this early. Any earlier, it would take them from the writer.
  static constexpr std::uint32_t kCellsAhead = 4;
  static constexpr std::uint32_t kDataBytesAhead = 8 * kCacheLineBytes;

  // Gives the sequel at that place. If there is none, the next cell's stamp is what comes next.
  [[gnu::always_inline]] Sequel look(const Atomic<Sequel>* place, Stamp& stamp) const {
    if (const Sequel sequel = sequel_at(place); sequel.is_there != 0) [[likely]] {
      return sequel;
    }
    stamp = cell_at(read_).stamp.load(std::memory_order_acquire);
    return sequel_at(place);  // one may have come just before the stamp
  }

  [[gnu::always_inline]] static Sequel sequel_at(const Atomic<Sequel>* place) {
    return place != nullptr ? place->load(std::memory_order_acquire) : Sequel{};
  }

  // `rest` lies in the cell, or is its end.
  [[gnu::always_inline]] static SeriesHeader header_of(Sequel sequel, const std::byte* rest) {
    const std::byte* body = rest + bytes_left_from(rest) - Cell::kBodyBytes;
    auto header = read_as<SeriesHeader>({body, sizeof(SeriesHeader)});
    header.end = sequel.end_of_header;
    return header;
  }

  [[gnu::always_inline]] Message pass_cell(Stamp stamp) {
    const Record record = place(read_, stamp.header_bytes, stamp.payload_bytes);
    const bool has_sequels = stamp.header_bytes == sizeof(SeriesHeader);
    read_ = record.end;
    next_sequel_ =
        has_sequels ? sequel_after(record.header + sizeof(SeriesHeader), stamp.payload_bytes) : nullptr;
    series_handler_ = stamp.handler;
    return {stamp.handler, {record.header, stamp.header_bytes}, {record.payload, stamp.payload_bytes}};
  }

  [[gnu::always_inline]] Message pass_sequel(Sequel sequel, SeriesHeader& header) {
    std::byte* const rest = rest_after(*next_sequel_);
    const std::byte* payload = rest;
    header = header_of(sequel, rest);
    next_sequel_ = sequel_after(rest, sequel.payload_bytes);
    if (sequel.payload_bytes > kMostBytesBesideHeader) {
      payload = data_at(read_);
      read_.data_bytes += padded_to_lines(sequel.payload_bytes);
    }
    return {series_handler_, bytes_of(header), {payload, sequel.payload_bytes}};
  }

  void give_back() {
    fetched_bytes_ = 0;
    const std::uint32_t held_cells = next_sequel_ != nullptr ? 1 : 0;
    control_->read.store({read_.cells - held_cells, read_.data_bytes}, std::memory_order_release);
  }

  Position read_;
  Atomic<Sequel>* next_sequel_ = nullptr;  // in the last cell that was read
  HandlerId series_handler_ = 0;
  std::uint32_t last_data_bytes_ = 0;
  std::uint32_t fetched_bytes_ = 0;  // of the next record's data
  std::size_t most_watched_bytes_ = PayloadWriter::most_watched_bytes();
};

}  // namespace weft::shm
