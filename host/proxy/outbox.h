#pragma once

#include <cstdint>
#include <vector>

#include "host/proxy/core.h"
#include "host/proxy/fifo.h"

namespace weft::proxy {

// The stream of records to one target: the batch that is being filled, and the credit for more.
class Outbox {
 public:
  // The stream runs at most `credit_bytes` ahead of its acknowledgements.
  Outbox(Core& core, int target, std::size_t credit_bytes);

  int target() const { return target_; }

  // Gives the place of the record's operands, or null if there is no room now.
  [[gnu::always_inline]] std::byte* add(const Record& record) {
    const std::size_t wire_bytes = record.wire_bytes();
    if (record.cost() > credit() || (filled_ + wire_bytes > batch_.size() && !send())) [[unlikely]] {
      return nullptr;
    }
    std::byte* place = batch_.data() + filled_;
    std::memcpy(place, &record, sizeof(Record));
    filled_ += wire_bytes;
    end_ += record.cost();
    return place + sizeof(Record);
  }
  // For a run of records that differ only in offsets and operands, and have no results: the room for them,
  // whose front is then filled.
  std::span<std::byte> room() {
    return std::span(batch_).subspan(filled_, std::min(batch_.size() - filled_, credit()));
  }
  void add_filled(std::size_t size_bytes) {
    filled_ += size_bytes;
    end_ += size_bytes;
  }
  // How much of a put's or a get's bytes its next record should have.
  std::uint32_t put_piece(std::size_t size_bytes) const;
  std::uint32_t get_piece(std::size_t size_bytes) const {
    return static_cast<std::uint32_t>(std::min(size_bytes, batch_.size()));
  }

  bool has_unsent() const { return filled_ != 0; }
  // False if the batch has to stay.
  bool send();

  // Places in the stream.
  std::uint64_t end() const { return end_; }
  bool has_reached(std::uint64_t place) const { return acknowledged_ >= place; }
  void acknowledge(std::uint64_t place) { acknowledged_ = place; }

 private:
  std::uint64_t credit() const { return acknowledged_ + credit_bytes_ - end_; }

  Core& core_;
  int target_;
  std::size_t credit_bytes_;
  std::vector<std::byte> batch_;
  std::size_t filled_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t acknowledged_ = 0;
};

}  // namespace weft::proxy
