#pragma once

#include <algorithm>
#include <vector>

#include "ucx_backend/frame.h"

namespace weft::ucx {

// An active message that has arrived.
struct Arrival {
  Bytes bytes;                 // the frame and what follows it
  void* rendezvous = nullptr;  // UCP's descriptor of an offered payload
  std::size_t offered_bytes = 0;

  Frame frame() const { return read_as<Frame>(bytes); }
  Bytes header() const { return bytes.subspan(sizeof(Frame), frame().header_bytes); }
  Bytes payload() const { return bytes.subspan(frame().payload_offset()); }
};

// Aligned copies of arrivals, end to end in one buffer that is reused. It grows to the most that one round of
// UCX's progress has brought, whatever the mix of sizes.
class Inbox {
 public:
  std::size_t count() const { return count_; }
  bool empty() const { return count_ == 0; }

  void add(const Arrival& arrival) {
    const std::size_t end = used_bytes_ + footprint(arrival);
    if (end > storage_.size()) [[unlikely]] {
      storage_.resize(std::max(end, 2 * storage_.size()));
    }
    std::byte* place = storage_.data() + used_bytes_;
    std::memcpy(place, &arrival, sizeof(Arrival));
    copy_bytes(place + sizeof(Arrival), arrival.bytes.data(), arrival.bytes.size());
    used_bytes_ = end;
    ++count_;
  }

  // Visits all, oldest first, and forgets them. `visit` adds nothing to this inbox.
  template <class Visitor>
  void drain(Visitor visit) {
    for (Bytes rest(storage_.data(), used_bytes_); !rest.empty();) {
      auto arrival = read_as<Arrival>(rest);
      arrival.bytes = rest.subspan(sizeof(Arrival), arrival.bytes.size());
      visit(arrival);
      rest = rest.subspan(footprint(arrival));
    }
    used_bytes_ = 0;
    count_ = 0;
  }

 private:
  static_assert(sizeof(Arrival) % kAlignmentBytes == 0);

  static std::size_t footprint(const Arrival& arrival) {
    return sizeof(Arrival) + round_up(arrival.bytes.size(), kAlignmentBytes);
  }

  std::vector<std::byte> storage_;
  std::size_t used_bytes_ = 0;
  std::size_t count_ = 0;
};

}  // namespace weft::ucx
