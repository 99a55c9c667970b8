#pragma once

#include "host/proxy/streams.h"

namespace weft::proxy {

// The puts and signals of a member's own host, in the order of its calls. It keeps a copy of what the streams
// have no room for.
class HostOrigin {
 public:
  explicit HostOrigin(Streams& streams) : streams_(streams) {}

  void put(int rank, std::uint16_t window, std::uint64_t offset_bytes, Bytes source);
  void publish_puts(int rank);
  void notify(int rank, abi::Change change, std::uint32_t signal, std::uint64_t value);

  // Calls are counted from 0.
  std::uint64_t call_count() const { return passed_on_ + calls_.size(); }
  // Whether the first `count` are in their streams.
  bool has_passed_on(std::uint64_t count) const { return passed_on_ >= count; }

  // True if anything happened.
  bool advance();

 private:
  struct Call {
    int rank = 0;
    abi::Change change = abi::Change::kNone;  // none for a put
    std::uint16_t window = 0;
    std::uint64_t offset = 0;  // or the signal
    std::uint64_t value = 0;   // or the bytes that are still to be put
    bool only_publishes = false;
  };

  bool pass_on(Call& call);

  Streams& streams_;
  Fifo<Call> calls_;
  Fifo<std::byte> data_;
  std::uint64_t passed_on_ = 0;
};

}  // namespace weft::proxy
