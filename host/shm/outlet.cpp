#include "host/shm/outlet.h"

namespace weft::shm {

bool Outlet::try_send_without_ring(const Message& message) {
  if (state_ == State::kClosed) {
    return false;
  }
  constexpr std::uint64_t kMessagesOfBusySender = 16;

  if (state_ == State::kRingUnannounced) {
    if (!mailbox_.try_write_to_inbox(sender_, {.handler = kRingClaimed, .payload = bytes_of(ring_index_)})) {
      return false;
    }
    ring_ = RingWriter(mailbox_.open_ring(ring_index_));
    state_ = State::kRing;
    return ring_.try_write(message);
  }
  if (!mailbox_.try_write_to_inbox(sender_, message)) {
    return false;
  }
  if (++inbox_messages_ == kMessagesOfBusySender) {
    if (const std::optional<std::uint32_t> index = mailbox_.claim_ring()) {
      ring_index_ = *index;
      state_ = State::kRingUnannounced;
    }
  }
  return true;
}

}  // namespace weft::shm
