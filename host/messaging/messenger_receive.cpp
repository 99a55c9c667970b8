#include <algorithm>

#include "host/messaging/departures.h"
#include "host/messaging/messenger.h"

namespace weft {
namespace {

class Probing final : public Awaited {
 public:
  Probing(const Messenger& messenger, const Group& group, const Envelope& wanted)
      : messenger_(messenger), group_(group), wanted_(wanted) {}

  std::string describe() const override {
    return "probe " + describe_source(messenger_.lane().peers(), group_, wanted_);
  }
  void list_awaited(std::vector<Peer>& peers) const override {
    if (wanted_.source != kAnySource) {
      peers.push_back(group_[wanted_.source]);
    }
  }
  Status obstacle() override { return messenger_.obstacle_to(group_, wanted_); }

 private:
  const Messenger& messenger_;
  const Group& group_;
  Envelope wanted_;
};

}  // namespace

Messenger::Messenger(Lane& lane, const Settings& settings)
    : lane_(lane),
      credit_(lane, static_cast<std::size_t>(settings.unexpected_bytes),
              static_cast<std::size_t>(settings.join_window_bytes)),
      near_staging_bytes_(static_cast<std::size_t>(settings.gpu_eager_bytes)) {
  for (const HandlerId id : {kTaggedHandler, kTaggedFailureHandler, kTaggedCancelHandler, kEagerCreditHandler,
                             kRevocationHandler}) {
    lane_.set_handler(id, *this);
  }
}

[[gnu::flatten]] void Messenger::match_or_post(ReceiveRequest& request) {
  request.layout_ = retain_layout(request.buffer_);
  if (MatchEntry* found = unexpected_.empty() ? nullptr : unexpected_.find(request.envelope)) {
    receive_kept(static_cast<KeptMessage&>(*found), request);
    return;
  }
  if (request.envelope.source != kAnySource) {
    const Peer peer = (*request.group_)[request.envelope.source];
    lane_.watch(peer);
    if (Status death = lane_.saw_departure() ? lane_.peers().death(peer) : Status(); !death.ok()) {
      request.abandon(std::move(death));
      return;
    }
  }
  posted_.push_back(request);
}

void Messenger::receive(const Channel& channel, KeptMessage& claimed, const View& buffer,
                        ReceiveRequest& request) {
  request.begin(*this, *channel.group, claimed.envelope, buffer);
  request.layout_ = retain_layout(buffer);
  receive_kept(claimed, request);
}

void Messenger::cancel(ReceiveRequest& request) {
  if (request.linked()) {
    request.cancelled_ = true;
    request.abandon({});
  }
}

std::optional<Arrival> Messenger::probe(const Channel& channel, int source, int tag) {
  const auto* found = static_cast<KeptMessage*>(unexpected_.find({channel.context, source, tag}));
  return found == nullptr ? std::nullopt : std::optional(found->arrival());
}

Result<Arrival> Messenger::wait_for_message(const Channel& channel, int source, int tag) {
  Probing awaited(*this, *channel.group, {channel.context, source, tag});
  std::optional<Arrival> arrival;
  WEFT_TRY(lane_.wait_until(awaited, [&] {
    arrival = probe(channel, source, tag);
    return arrival.has_value();
  }));
  return *arrival;
}

KeptMessage* Messenger::claim(const Channel& channel, int source, int tag) {
  auto* found = static_cast<KeptMessage*>(unexpected_.find({channel.context, source, tag}));
  if (found != nullptr) {
    found->leave_queue();
  }
  return found;
}

// A wait ends with the lock held since it last looked, so no other thread gets in between.
Result<KeptMessage*> Messenger::wait_and_claim(const Channel& channel, int source, int tag) {
  WEFT_TRY(wait_for_message(channel, source, tag).status());
  return claim(channel, source, tag);
}

void Messenger::close() {
  closed_ = true;
  for (auto next = kept_.begin(); next != kept_.end();) {
    KeptMessage& message = *next++;
    if (message.kind_ == KeptMessage::Kind::kOffer) {
      lane_.decline(message.source_, message.offer_);
      release(message);
    }
  }
}

// A tiny message for the oldest receive. This path makes no call, and so saves no registers.
void Messenger::on_message(Peer source, const Message& message) {
  const Bytes payload = message.payload;
  MatchEntry* oldest = posted_.oldest_if_recent();
  if (message.handler == kTaggedHandler && payload.size() <= kMostInlineCopyBytes && oldest != nullptr &&
      !lane_.observer().is_on()) [[likely]] {
    const auto sent = read_as<Envelope>(message.header);
    auto& request = static_cast<ReceiveRequest&>(*oldest);
    if (oldest->envelope.accepts(sent) && request.takes_plainly(payload.size()) &&
        credit_.try_count_arrival(source, payload.size())) [[likely]] {
      oldest->unlink();
      request.fill_plainly(sent, payload);
      return;
    }
  }
  on_any_message(source, message);
}

[[gnu::noinline, gnu::flatten]] void Messenger::on_any_message(Peer source, const Message& message) {
  if (message.handler != kTaggedHandler) [[unlikely]] {
    on_rare_message(source, message);
    return;
  }
  const auto sent = read_as<Envelope>(message.header);
  const Bytes payload = message.payload;
  lane_.observer().note(source, Protocol::kTaggedArrived, payload.size());
  if (ReceiveRequest* request = take_posted(sent)) [[likely]] {
    request->fill(sent, payload);
  } else if (!revocations_.contains(sent.context)) {
    keep(source, sent, KeptMessage::Kind::kPayload, payload);
  }
  credit_.on_arrival(source, payload.size());
}

[[gnu::noinline]] void Messenger::on_rare_message(Peer source, const Message& message) {
  if (message.handler == kEagerCreditHandler) {
    credit_.on_answer(source, message.header);
    resume_held(source);
    return;
  }
  if (message.handler == kTaggedCancelHandler) {
    withdraw_offer(source, read_as<std::uint64_t>(message.header));
    return;
  }
  if (message.handler == kRevocationHandler) {
    revoke(read_as<ContextId>(message.header), {Code::kRevoked, std::string(text_of(message.payload))});
    return;
  }
  const auto sent = read_as<Envelope>(message.header);
  if (ReceiveRequest* request = take_posted(sent)) {
    deliver_failure(*request, sent, message.payload);
  } else {
    keep(source, sent, KeptMessage::Kind::kFailure, message.payload);
  }
}

void Messenger::on_offer(Peer source, Bytes header, const Offer& offer) {
  const auto [sent, number, may_be_absorbed] = read_as<OfferHeader>(header);
  lane_.observer().note(source, Protocol::kTaggedArrived, offer.size_bytes);
  if (ReceiveRequest* request = take_posted(sent)) {
    lane_.accept(source, offer, request->match(sent, offer.size_bytes), *request);
  } else if (revocations_.contains(sent.context)) {
    refuse_as_revoked(source, sent.context, offer);
  } else if (closed_) {
    lane_.decline(source, offer);
  } else {
    KeptMessage& kept = keep(source, sent, KeptMessage::Kind::kOffer, {});
    kept.offer_ = offer;
    kept.offer_number_ = number;
    if (may_be_absorbed != 0) {
      await_receive(kept);
    }
  }
}

// Too late if a receive or a probe has taken it.
void Messenger::withdraw_offer(Peer source, std::uint64_t number) {
  const auto found = std::find_if(kept_.begin(), kept_.end(), [&](const KeptMessage& message) {
    return message.kind_ == KeptMessage::Kind::kOffer && message.source_ == source &&
           message.offer_number_ == number;
  });
  if (found != kept_.end() && found->linked()) {
    lane_.decline(source, found->offer_);
    release(*found);
  }
}

void Messenger::on_peer_lost(Peer peer) {
  credit_.on_peer_lost(peer);
  resume_held(peer);
  const Status death = lane_.peers().death(peer);
  if (death.ok()) {
    return;
  }
  posted_.for_each([&](MatchEntry& entry) {
    auto& request = static_cast<ReceiveRequest&>(entry);
    if (request.envelope.source != kAnySource && (*request.group_)[request.envelope.source] == peer) {
      request.abandon(death);
    }
  });
}

inline ReceiveRequest* Messenger::take_posted(const Envelope& sent) {
  MatchEntry* entry = posted_.find(sent);
  if (entry != nullptr) {
    entry->leave_queue();
  }
  return static_cast<ReceiveRequest*>(entry);
}

KeptMessage& Messenger::keep(Peer source, const Envelope& sent, KeptMessage::Kind kind, Bytes payload) {
  if (spare_.empty()) {
    spare_.emplace_back();
  }
  const auto place = spare_.begin();
  kept_.splice(kept_.end(), spare_, place);
  KeptMessage& message = *place;
  message.place_ = place;
  message.envelope = sent;
  message.kind_ = kind;
  message.source_ = source;
  message.payload_ = text_of(payload);
  unexpected_.push_back(message);
  credit_.on_kept(payload.size());
  lane_.observer().note(source, Protocol::kTaggedUnexpected, payload.size());
  return message;
}

void Messenger::release(KeptMessage& message) {
  // Those that hold little are kept in greater numbers.
  const std::size_t most_spare_nodes = message.payload_.capacity() <= kCacheLineBytes ? 4096 : 256;

  const std::size_t payload_bytes = message.payload_.size();
  message.leave_queue();
  if (message.turn_) {
    absorbable_.erase(*std::exchange(message.turn_, std::nullopt));
  }
  if (spare_.size() < most_spare_nodes) {
    spare_.splice(spare_.begin(), kept_, message.place_);
  } else {
    kept_.erase(message.place_);
  }
  credit_.on_released(payload_bytes);
}

void Messenger::receive_kept(KeptMessage& message, ReceiveRequest& request) {
  const Envelope& sent = message.envelope;
  switch (message.kind_) {
    case KeptMessage::Kind::kPayload:
      request.fill(sent, bytes_of_text(message.payload_));
      break;
    case KeptMessage::Kind::kOffer:
      lane_.accept(message.source_, message.offer_, request.match(sent, message.offer_.size_bytes), request);
      break;
    case KeptMessage::Kind::kAbsorbing:
      message.leave_queue();
      message.taker_ = &request;
      return;
    case KeptMessage::Kind::kFailure:
      deliver_failure(request, sent, bytes_of_text(message.payload_));
      break;
  }
  release(message);
}

void Messenger::deliver_failure(ReceiveRequest& request, const Envelope& sent, Bytes payload) {
  request.abandon({static_cast<Code>(payload.front()), std::string(text_of(payload.subspan(1)))});
  request.arrival_ = {sent.source, sent.tag};
}

}  // namespace weft
