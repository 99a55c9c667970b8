// What the native API's active messages share.

#pragma once

#include "host/am/service.h"
#include "runtime/api/call.h"
#include "weft/handler.h"

namespace weft::detail {

static_assert(kMaxArgumentBytes == am::kMaxArgumentBytes);
static_assert(bit_of(MessageKind::kMedium) == am::bit_of(am::Kind::kMedium) &&
              bit_of(MessageKind::kLong) == am::bit_of(am::Kind::kLong) &&
              bit_of(MessageKind::kRendezvous) == am::bit_of(am::Kind::kRendezvous));

struct HandlerState {
  // Copies of what `world` leads to, so that a send follows no chain of pointers.
  am::Service& service;
  const Door& door;
  Channel channel;

  am::HandlerKey key{};
  std::size_t argument_bytes = 0;
  am::Kind kind_to_prepare = am::Kind::kMedium;
  bool is_registered = false;
  Team world;
};

// The caller's memory, which is laid out from the front of `bytes` if there is a layout.
View checked_view(const Call& call, Bytes bytes, const Layout* layout = nullptr);
// Where a long payload goes in `peer`.
am::Place checked_place(const Call& call, const UntypedWindow* window, std::size_t offset_bytes, Peer peer,
                        std::size_t size_bytes);
void check_argument_bytes(const Call& call, std::size_t given, std::size_t declared);

// The two forms of a WhenDone. Either may be empty.
JointRequest* event_of(const Call& call, Event* event);
am::Callback take_callback(const Call& call, WhenDone& done);

}  // namespace weft::detail
