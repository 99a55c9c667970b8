#include "host/shm/outlet.h"

#include <utility>

#include "host/base/flatten.h"

namespace weft::shm {

WEFT_FLATTEN bool Outlet::try_send(const Message& message) noexcept {
  const bool is_sent = state_ == State::kRing ? ring_.try_write_short(message) || ring_.try_write(message)
                                              : try_send_without_ring(message);
  if (is_sent) {
    doorbell_.ring();
  }
  return is_sent;
}

[[gnu::noinline]] bool Outlet::try_send_without_ring(const Message& message) {
  constexpr std::uint64_t kMessagesOfBusySender = 16;

  if (state_ == State::kRingUnannounced) {
    return try_announce_ring() && ring_.try_write(message);
  }
  if (state_ != State::kInbox || !mailbox_.try_write_to_inbox(sender_, message)) {
    return false;
  }
  if (++inbox_messages_ == kMessagesOfBusySender) {
    claim_ring();
  }
  return true;
}

bool Outlet::lends_memory() {
  if (state_ == State::kInbox) {
    claim_ring();
  }
  return state_ != State::kInbox && state_ != State::kClosed;
}

std::byte* Outlet::try_reserve(std::size_t header_bytes, std::size_t payload_bytes) {
  if (state_ == State::kRingUnannounced) {
    try_announce_ring();
  }
  std::byte* place = state_ == State::kRing ? ring_.try_reserve(header_bytes, payload_bytes) : nullptr;
  if (place != nullptr) {
    state_ = State::kReserved;
  }
  return place;
}

void Outlet::commit(const Message& message) {
  ring_.commit(message);
  state_ = State::kRing;
  doorbell_.ring();
}

void Outlet::claim_ring() {
  if (std::exchange(asked_for_ring_, true)) {
    return;
  }
  if (const std::optional<std::uint32_t> index = mailbox_.claim_ring()) {
    ring_index_ = *index;
    state_ = State::kRingUnannounced;
  }
}

bool Outlet::try_announce_ring() {
  if (!mailbox_.try_write_to_inbox(sender_, {.handler = kRingClaimed, .payload = bytes_of(ring_index_)})) {
    return false;
  }
  ring_ = RingWriter(mailbox_.open_ring(ring_index_));
  state_ = State::kRing;
  return true;
}

}  // namespace weft::shm
