// What the proxies of a team send each other. weft/device/abi.h draws the way from a kernel to its proxy, and
// from a proxy to its GPU.
//
//   origin                                     target
//   batch: records ------------------------->  serves them in order: a host region with its CPU, all else by
//                                              orders; it holds back those that have no room or have to wait
//   <----- reply: results, and how much of the stream has taken effect
//
//   leaving -------------------------------->  after a quiet, to all; the sender goes on serving
//   failure -------------------------------->  to all, from each rank that learns of it
//
// The records to one target form a stream, and so do their results, which come back in the same order and so
// need no names. Where a message ends means nothing, but that no record is cut.
//
// A place in the stream counts the bytes of the records and of their results. An origin stays within a fixed
// distance of the place that was acknowledged, which bounds what the target holds back, and the replies. The
// same acknowledgement ends a quiet, so a quiet sends nothing.

#pragma once

#include <cstdint>

#include "host/base/bytes.h"
#include "host/messaging/channel.h"
#include "host/proxy/gpu.h"

namespace weft::proxy {

struct Header {
  enum class Type : std::uint64_t {
    kBatch,
    kReply,  // `value` is the place that has taken effect
    kLeaving,
    kFailure,  // `value` is a Code, and the payload the text
  };

  ContextId context{};
  std::uint64_t value = 0;
  std::int32_t source = 0;
  std::int32_t target = 0;
  Type type = Type::kBatch;
};
static_assert(sizeof(Header) == 32);

// Its operands follow it, padded to 8 bytes.
struct Record {
  enum class Kind : std::uint8_t {
    kPut,
    kGet,
    kAtomic,  // the operand and the expected value follow, in 8 bytes each
    kFetchingAtomic,
    kSignal,  // `offset` is its index, and the value follows
    kFence,
    kNetworkWrote,  // the network has written to the target's GPU, where kernels may not see it yet
    kHostFlushed,   // it may have, for the origin's host
  };

  Kind kind = Kind::kFence;
  std::uint8_t detail = 0;  // as in a request
  std::uint16_t window = 0;
  std::uint32_t size_bytes = 0;  // in the region
  std::uint64_t offset = 0;

  // Its first word, which is all but the offset.
  std::uint64_t shape() const { return read_as<std::uint64_t>(bytes_of(*this)); }
  std::size_t operand_bytes() const {
    switch (kind) {
      case Kind::kPut:
        return round_up(size_bytes, sizeof(std::uint64_t));
      case Kind::kAtomic:
      case Kind::kFetchingAtomic:
        return 2 * sizeof(std::uint64_t);
      case Kind::kSignal:
        return sizeof(std::uint64_t);
      default:
        return 0;
    }
  }
  std::size_t result_bytes() const {
    return kind == Kind::kGet || kind == Kind::kFetchingAtomic ? size_bytes : 0;
  }
  std::size_t wire_bytes() const { return sizeof(Record) + operand_bytes(); }
  // How far it moves the place in the stream.
  std::size_t cost() const { return wire_bytes() + result_bytes(); }
};
static_assert(sizeof(Record) == 16);

inline std::uint64_t word_at(const std::byte* words, std::size_t index) {
  return read_as<std::uint64_t>({words + index * sizeof(std::uint64_t), sizeof(std::uint64_t)});
}

inline void store_word(std::byte* words, std::size_t index, std::uint64_t value) {
  std::memcpy(words + index * sizeof(value), &value, sizeof(value));
}

// The detail of an atomic.
struct AtomicDetail {
  explicit AtomicDetail(std::uint8_t detail)
      : operation(static_cast<abi::Atomic>(detail & 0xF)), number(static_cast<abi::Number>(detail >> 4)) {}

  static constexpr std::uint8_t of(abi::Atomic operation, abi::Number number) {
    return static_cast<std::uint8_t>(static_cast<unsigned>(operation) | static_cast<unsigned>(number) << 4);
  }

  bool is_valid() const { return operation <= abi::Atomic::kLoad && number <= abi::Number::kDouble; }
  std::uint32_t size_bytes() const {
    return number == abi::Number::kBits32 || number == abi::Number::kFloat ? 4 : 8;
  }

  abi::Atomic operation;
  abi::Number number;
};

inline bool is_change(std::uint8_t detail) {
  const auto change = static_cast<abi::Change>(detail);
  return change == abi::Change::kSet || change == abi::Change::kAdd;
}

}  // namespace weft::proxy
