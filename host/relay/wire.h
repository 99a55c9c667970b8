// The relay carries the offers that a transport cannot, since an end is in a memory space such as a GPU's.
//
//   origin                                          target
//   offered(header, shares of its memory) --------> the handler accepts or declines
//
// Before two devices first exchange anything, a write must be seen to arrive, as peer access can be
// advertised and broken:
//
//                                         <-------- trial, once it has written to the origin's depot
//   seen(value) ---------------------------------->
//
// A target that can map the payload copies it, from layout to layout:
//
//                                         <-------- ended
//
// Any other pulls it. So does a target that has redirected a large offer of the transport's:
//
//                                         <-------- pull(size of a piece, whether it maps the depot)
//   copies a piece to a slot, and sends
//     the share of a slot in its depot, or -------> copies it to the destination
//     an offer of the slot ----------------------->
//                                         <-------- taken, and the slot is free again
//   failed, if a piece did at either end --------->
//
// An origin has kPiecesInFlight on the way to each peer, so packing, moving and unpacking overlap.

#pragma once

#include <cstdint>

#include "host/engine/lane.h"
#include "host/memory/sharing.h"

namespace weft::relay {

constexpr std::size_t kPiecesInFlight = 4;

// The payload of a kRelayOfferHandler message. The layout of a shared payload follows, if it has one.
struct Description {
  std::uint64_t ticket = 0;
  std::uint64_t size_bytes = 0;
  HandlerId handler = 0;
  bool attended = false;
  bool has_trial_cell = false;
  bool is_shared = false;
  std::int64_t origin_offset = 0;  // of the view's origin, from the shared memory
  Share trial_cell;
  Share payload;
};
static_assert(sizeof(Description) == 288);

// The header of all other messages. The payload of one whose `code` is a failure is the cause.
struct Command {
  enum class Kind : std::uint8_t {
    // To the origin.
    kTrial,
    kEnded,
    kPull,
    kTaken,
    // To the target.
    kSeen,
    kPiece,
    kFailed,
    kFreed,  // its payload is the share of memory that no longer exists
  };

  Kind kind = Kind::kEnded;
  Code code = Code::kOk;
  bool maps_depot = false;
  std::uint64_t origin_ticket = 0;
  std::uint64_t target_ticket = 0;
  std::uint64_t value = 0;  // a piece's offset, the size of pieces in a kPull, or what was seen

  bool is_for_origin() const { return kind <= Kind::kTaken; }
};
static_assert(sizeof(Command) == 32);

inline void post(Lane& lane, Peer peer, Command command, const Status& outcome = {}) {
  command.code = outcome.code();
  const std::string_view cause = outcome.message().substr(0, kMinPayloadLimitBytes);
  lane.post(peer, {kRelayHandler, bytes_of(command), bytes_of_text(cause)});
}

inline Status outcome_of(const Command& command, Bytes payload) {
  return command.code == Code::kOk ? Status() : Status(command.code, std::string(text_of(payload)));
}

}  // namespace weft::relay
