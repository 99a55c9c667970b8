#pragma once

#include <cstdint>

#include "host/engine/transport.h"

// The wire protocol. Every UCP active message starts with a Frame, which the client's header follows.
//
//   kMessage     eager        data: frame, header, payload
//   kOffer       rendezvous   UCP header: frame, header    data: payload
//   kEmptyOffer  eager        data: frame, header
//   kAccepted    eager        data: frame, the sequence number of an empty offer
//   kDeclined    eager        data: frame, the sequence number of an offer
//
// The target accepts a kOffer by fetching its data, of which UCP tells the origin. UCP would also report
// success for a rendezvous that the target drops, so a declined one stays open until the link closes.

namespace weft::ucx {

struct Frame {
  enum class Kind : std::uint8_t { kMessage, kOffer, kEmptyOffer, kAccepted, kDeclined };

  ProcessId source{};
  std::uint32_t sequence = 0;  // UCP does not keep active messages in order
  Kind kind = Kind::kMessage;
  HandlerId handler = 0;
  std::uint16_t header_bytes = 0;
};
static_assert(sizeof(Frame) == 16);

// With all headers this fits the 8 KiB segments of UCX's TCP and InfiniBand transports. UCP allocates memory
// to join the pieces of a longer message.
constexpr std::size_t kMaxPayloadBytes = 8 * kKiB - kMaxHeaderBytes - 64;

}  // namespace weft::ucx
