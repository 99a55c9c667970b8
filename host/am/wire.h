// The program's active messages, on those of the lane.
//
//   origin                                           target
//   request: header, arguments, payload -----------> handler, then the work that it deferred
//   reply handler <--------------------------------- reply, at most one
//   failure <--------------------------------------- refusal: no such handler, out of bounds, it threw
//
// A payload beyond the lane's limit, and that of a rendezvous, is offered. The target accepts a long one at
// once and holds back the origin's later messages until it has landed, so handlers run in the order sent.
// It declines an offer only beside a refusal, which tells the origin why.
//
// A payload on a GPU is offered whatever its size if the origin has an event for it, so that nobody waits for
// the copy. A medium one is always accepted, into a copy on the host.
//
// Credits (credits.h) come back in any header that goes the other way, or else in a batch:
//
//   <----------------------------------------------- credits
//   question --------------------------------------> all earlier requests have been handled
//   <----------------------------------------------- answer, after all the credits that it can give

#pragma once

#include <array>
#include <cstdint>

#include "host/engine/lane.h"

namespace weft::am {

enum : HandlerId { kCall = kFirstAmHandler, kRefusal, kCredits, kQuestion, kAnswer };

enum class Kind : std::uint8_t { kShort, kMedium, kLong, kRendezvous };

// Its low half is a hash of where a handler is registered, and its high half of all that it declares.
enum class HandlerKey : std::uint64_t {};

constexpr std::size_t kMaxArgumentBytes = 128;

// Where a message goes. The ranks are those of the team that the request is, or was, sent on.
struct Route {
  Peer peer{};
  int source = 0;
  int target = 0;
  unsigned level = 0;
  bool is_reply = false;
};

// Two words, put together in registers. Bit-fields would be stored piece by piece, and the load that copies
// them into the ring would have to wait for those stores.
class Header {
 public:
  Header() = default;
  Header(const Route& route, HandlerKey handler, Kind kind, std::uint8_t credits)
      : words_{static_cast<std::uint64_t>(handler),
               put(route.source, kSource) | put(route.target, kTarget) | put(kind, kKind) |
                   put(route.level, kLevel) | put(route.is_reply, kIsReply) | put(credits, kCreditCount)} {}

  HandlerKey handler() const { return HandlerKey{words_[0]}; }
  int source() const { return static_cast<int>(get(kSource)); }
  int target() const { return static_cast<int>(get(kTarget)); }
  Kind kind() const { return static_cast<Kind>(get(kKind)); }
  unsigned level() const { return get(kLevel); }
  bool is_reply() const { return get(kIsReply) != 0; }
  // Of its level.
  std::uint8_t credits() const { return get(kCreditCount); }

 private:
  struct Field {
    int shift;
    int bits;
  };
  static constexpr Field kSource{0, kRankBits};
  static constexpr Field kKind{24, 2};
  static constexpr Field kLevel{26, 2};
  static constexpr Field kIsReply{28, 1};
  static constexpr Field kTarget{32, kRankBits};
  static constexpr Field kCreditCount{56, 8};

  template <class Value>
  static constexpr std::uint64_t put(Value value, Field field) {
    return static_cast<std::uint64_t>(value) << field.shift;
  }
  unsigned get(Field field) const { return (words_[1] >> field.shift) & ((1U << field.bits) - 1); }

  using Words [[gnu::vector_size(16)]] = std::uint64_t;
  Words words_{};
};
static_assert(sizeof(Header) == 16);

// Where a long payload lands.
struct Place {
  std::uint64_t window = 0;
  std::uint64_t offset_bytes = 0;
};

// Follows the header of a long message and of a rendezvous.
struct Trailer {
  Place place;
  std::uint64_t shipment = 0;  // the origin's number for an offer, or 0
};
static_assert(sizeof(Header) + sizeof(Trailer) + kMaxArgumentBytes <= kMaxHeaderBytes);

// Follows the refused message's header. The payload is the cause.
struct Refusal {
  std::uint64_t shipment = 0;
  std::uint64_t code = 0;
};

constexpr std::size_t arguments_offset(Kind kind) {
  return sizeof(Header) + (kind >= Kind::kLong ? sizeof(Trailer) : 0);
}

inline Trailer trailer_of(Bytes frame) {
  return read_as<Trailer>(frame.subspan(sizeof(Header)));
}

// What the lane carries as a header: ours, the trailer if there is one, and the arguments. Those of a
// short message go as the lane's payload instead, which saves copying them here.
class Frame {
 public:
  Frame(const Header& header, const Trailer& trailer, Bytes arguments)
      : size_(arguments_offset(header.kind()) + arguments.size()) {
    set_header(header);
    if (header.kind() >= Kind::kLong) {
      std::memcpy(bytes_.data() + sizeof(Header), &trailer, sizeof(Trailer));
    }
    copy_bytes(bytes_.data() + arguments_offset(header.kind()), arguments.data(), arguments.size());
  }

  Header header() const { return read_as<Header>(bytes()); }
  void set_header(const Header& header) { std::memcpy(bytes_.data(), &header, sizeof(Header)); }
  Bytes bytes() const { return {bytes_.data(), size_}; }

 private:
  std::size_t size_;
  std::array<std::byte, arguments_offset(Kind::kLong) + kMaxArgumentBytes> bytes_;
};

}  // namespace weft::am
