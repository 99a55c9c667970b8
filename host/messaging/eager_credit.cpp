#include "host/messaging/eager_credit.h"

#include <utility>

namespace weft {
namespace {

// An answer's header is the bytes granted, or this.
constexpr std::size_t kRefusal = 0;

}  // namespace

void EagerCredit::freeze(Peer peer) {
  Account& receiver = account(peer);
  receiver.frozen += std::exchange(receiver.credit, 0);
}

void EagerCredit::thaw(Peer peer) {
  Account& receiver = account(peer);
  receiver.credit += std::exchange(receiver.frozen, 0);
}

void EagerCredit::on_answer(Peer peer, Bytes header) {
  const auto granted_bytes = read_as<std::size_t>(header);
  Account& receiver = account(peer);
  receiver.credit += granted_bytes;
  receiver.refused = granted_bytes == kRefusal;
}

void EagerCredit::open_accounts() {
  for (; account_count_ < lane_.peers().size(); ++account_count_) {
    const bool is_slow = lane_.peers().is_of_another_client(static_cast<Peer>(account_count_));
    const std::size_t window_bytes = is_slow ? window_between_clients_ : kWindowBytes;
    accounts_.push_back(
        {.credit = window_bytes, .half_window = static_cast<std::uint32_t>(window_bytes / 2)});
  }
}

bool EagerCredit::try_count_arrival(Peer source, std::size_t payload_bytes) {
  Account& sender = account(source);
  if (sender.owed + cost_of(payload_bytes) >= sender.half_window) {
    return false;
  }
  sender.owed += cost_of(payload_bytes);
  return true;
}

void EagerCredit::answer(Peer source) {
  if (account(source).refusing) {
    return;
  }
  if (kept_bytes_ <= limit_bytes_) {
    grant(source);
    return;
  }
  account(source).refusing = true;
  refusals_.push_back(source);
  lane_.post(source, {kEagerCreditHandler, bytes_of(kRefusal)});
}

void EagerCredit::grant(Peer source) {
  const std::size_t granted_bytes = std::exchange(account(source).owed, 0);
  lane_.post(source, {kEagerCreditHandler, bytes_of(granted_bytes)});
}

void EagerCredit::end_refusals() {
  for (const Peer source : std::exchange(refusals_, {})) {
    account(source).refusing = false;
    grant(source);
  }
}

}  // namespace weft
