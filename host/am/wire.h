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

struct Header {
  HandlerKey handler{};
  std::uint32_t source : kRankBits = 0;  // both in the team that the request was sent on
  Kind kind : 2 = Kind::kShort;
  std::uint32_t level : 2 = 0;
  std::uint32_t is_reply : 4 = 0;
  std::uint32_t target : kRankBits = 0;
  std::uint32_t credits : 8 = 0;  // of `level`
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

// What the lane carries as a header: ours, the trailer if there is one, and the arguments.
class Frame {
 public:
  Frame(const Header& header, const Trailer& trailer, Bytes arguments)
      : size_(arguments_offset(header.kind) + arguments.size()) {
    set_header(header);
    if (header.kind >= Kind::kLong) {
      std::memcpy(bytes_.data() + sizeof(Header), &trailer, sizeof(Trailer));
    }
    copy_bytes(bytes_.data() + arguments_offset(header.kind), arguments.data(), arguments.size());
  }

  Header header() const { return read_as<Header>(bytes()); }
  void set_header(const Header& header) { std::memcpy(bytes_.data(), &header, sizeof(Header)); }
  Bytes bytes() const { return {bytes_.data(), size_}; }

 private:
  std::size_t size_;
  std::array<std::byte, arguments_offset(Kind::kLong) + kMaxArgumentBytes> bytes_;
};

}  // namespace weft::am
