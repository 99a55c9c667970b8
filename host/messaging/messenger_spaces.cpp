// Small messages that do not travel with their envelopes. A program may count on a small send ending before
// its receive is posted, so these must not depend on one:
//
// - Between nodes, a payload that is not on the host is copied there, while its message holds its place.
// - Within a node it is offered, which makes it one copy. If no receive takes it soon, the target does.
// - A payload with gaps may be offered, to go in pieces. If no receive is posted, the target takes it.

#include "host/memory/copy.h"
#include "host/messaging/messenger.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// Ranks that block in sends may be waiting for each other. Otherwise the receive is likely just late.
constexpr std::chrono::nanoseconds kPatienceAmongSenders = 1ms;
constexpr std::chrono::nanoseconds kPatience = 50ms;

bool is_blocked_in_send(const Lane& lane) {
  const auto* send = dynamic_cast<const SendRequest*>(lane.awaited());
  return send != nullptr && send->attended() && !send->done();
}

}  // namespace

void Messenger::send_off_host(Peer peer, HeldSend send) {
  const std::size_t size_bytes = send.payload.size;
  const bool is_small = send.mode == SendMode::kStandard && size_bytes <= lane_.max_payload_bytes(peer);
  if (!is_small || (lane_.is_neighbour(peer) && size_bytes > near_staging_bytes_)) {
    send.absorbed = is_small ? Absorbed::kAfterAWhile : Absorbed::kNo;
    start_or_hold(peer, std::move(send));
    return;
  }
  SendRequest& request = *send.request;
  request.staged_ = std::make_unique_for_overwrite<std::byte[]>(size_bytes);
  const View payload = std::exchange(send.payload, Buffer::host(request.staged_.get(), size_bytes));
  send.staging = std::make_unique<Completion>();
  start_copy(send.payload, payload, *send.staging);
  credit_.freeze(peer);
  held_[peer].push_back(std::move(send));
  ++stagings_;
  wake();
}

void Messenger::await_receive(KeptMessage& message, Absorbed absorbed) {
  const bool is_due = absorbed == Absorbed::kAtOnce;
  message.kept_at_ = std::chrono::steady_clock::now() - (is_due ? kPatience : 0ns);
  message.turn_ = absorbable_.insert(is_due ? absorbable_.begin() : absorbable_.end(), &message);
  wake();
}

void Messenger::wake() {
  stay_in(lane_.tasks());
}

bool Messenger::advance() {
  bool happened = stagings_ != 0 && send_staged();
  happened |= start_absorbing();
  happened |= finish_absorbing();
  if (stagings_ == 0 && absorbable_.empty() && absorbing_.empty()) {
    unlink();
  }
  return happened;
}

bool Messenger::send_staged() {
  const std::size_t before = stagings_;
  for (auto next = held_.begin(); next != held_.end();) {
    const auto& [peer, sends] = *next++;
    if (sends.front().staging != nullptr && sends.front().staging->done()) {
      resume_held(peer);
    }
  }
  return stagings_ != before;
}

// False while the copy is under way. If it has failed, the send becomes the message of that failure.
bool Messenger::end_staging(HeldSend& send) {
  if (!send.staging->done()) {
    return false;
  }
  const Status outcome = std::exchange(send.staging, nullptr)->status();
  --stagings_;
  if (!outcome.ok() && !send.request->cancelling_) {
    send.failure = encode_failure(outcome.within(concat("at ", lane_.peers().name(PeerTable::self()))));
    std::exchange(send.request, nullptr)->complete(outcome);
  }
  return true;
}

bool Messenger::start_absorbing() {
  if (absorbable_.empty() || credit_.is_full()) {
    return false;
  }
  KeptMessage& message = *absorbable_.front();
  const bool among_senders = message.offer_.attended && is_blocked_in_send(lane_);
  if (std::chrono::steady_clock::now() - message.kept_at_ <
      (among_senders ? kPatienceAmongSenders : kPatience)) {
    return false;
  }
  absorbable_.erase(*std::exchange(message.turn_, std::nullopt));
  message.kind_ = KeptMessage::Kind::kAbsorbing;
  message.resize_payload(message.offer_.size_bytes);
  credit_.on_kept(message.payload_bytes_);
  credit_.on_released(0);
  Absorption& absorption = absorbing_.emplace_back();
  absorption.message = &message;
  lane_.accept(message.source_, message.offer_, Buffer::host(message.payload()), absorption.landed);
  return true;
}

bool Messenger::finish_absorbing() {
  bool finished = false;
  for (auto place = absorbing_.begin(); place != absorbing_.end();) {
    if (!place->landed.done()) {
      ++place;
      continue;
    }
    KeptMessage& message = *place->message;
    message.kind_ = KeptMessage::Kind::kPayload;
    if (const Status& outcome = place->landed.status(); !outcome.ok()) {
      const std::size_t kept_bytes = message.payload_bytes_;
      message.kind_ = KeptMessage::Kind::kFailure;
      message.set_payload(bytes_of_text(encode_failure(outcome)));
      credit_.on_kept(message.payload_bytes_);
      credit_.on_released(kept_bytes);
    }
    if (ReceiveRequest* taker = std::exchange(message.taker_, nullptr)) {
      receive_kept(message, *taker);
    }
    place = absorbing_.erase(place);
    finished = true;
  }
  return finished;
}

}  // namespace weft
