#pragma once

#include <ucp/api/ucp.h>

#include <string>
#include <vector>

#include "host/base/intrusive_list.h"
#include "host/engine/completion.h"
#include "ucx_backend/frame.h"

namespace weft::ucx {

class UcxTransport;
struct Link;

// An active message that has arrived.
struct Parcel : ListNode {
  std::vector<std::byte> bytes;  // the frame and what follows it
  void* rendezvous = nullptr;    // UCP's descriptor of an offered payload
  std::size_t offered_bytes = 0;

  Frame frame() const { return read_as<Frame>(bytes); }
  Bytes header() const { return Bytes(bytes).subspan(sizeof(Frame), frame().header_bytes); }
  Bytes payload() const { return Bytes(bytes).subspan(sizeof(Frame) + frame().header_bytes); }
};

// Something that was started on a link and has not ended.
struct Operation : ListNode {
  enum class Kind : std::uint8_t {
    kMessage,
    kOffer,
    kEmptyOffer,  // the only kind with no UCP request: its answer ends it
    kFetch,
    kFlush,
    kClose,
  };

  Kind kind = Kind::kMessage;
  Link* link = nullptr;
  Completion* completion = nullptr;
  std::uint32_t sequence = 0;  // of an offer
  ucs_status_t status = UCS_OK;
  std::vector<std::byte> bytes;  // what UCP borrows from us until the end
};

// All that is known of one peer.
struct Link {
  enum class State : std::uint8_t {
    kUnconnected,  // it may still send to us
    kOpen,
    kFailed,   // what the network still holds from it is being collected
    kClosing,  // UCP is ending its operations
    kLost,     // the client has been told
  };

  Link(UcxTransport& owner, Peer slot) : transport(owner), peer(slot) {}

  UcxTransport& transport;
  Peer peer;
  State state = State::kUnconnected;
  ucp_ep_h endpoint = nullptr;

  std::uint32_t next_to_send = 0;
  std::size_t messages_in_flight = 0;
  bool needs_flush = false;
  IntrusiveList<Operation> operations;
  IntrusiveList<Operation> declined;  // offers that only UCP still waits for

  std::uint32_t next_to_deliver = 0;
  IntrusiveList<Parcel> early;   // ahead of their turn
  IntrusiveList<Parcel> offers;  // delivered, and not accepted

  ucs_status_t failure = UCS_OK;
  std::string logged;  // by UCX, about the failure
  int polls_since_failure = 0;
};

}  // namespace weft::ucx
