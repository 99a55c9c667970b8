#include "host/messaging/messenger.h"

#include "host/kernels/kernels.h"
#include "host/memory/copy.h"
#include "host/messaging/departures.h"

namespace weft {
namespace {

class Probing final : public Awaited {
 public:
  Probing(Lane& lane, const Group& group, const Envelope& wanted)
      : lane_(lane), group_(group), wanted_(wanted) {}

  std::string describe() const override { return "probe " + describe_source(lane_.peers(), group_, wanted_); }
  Status obstacle() override { return source_obstacle(lane_, group_, wanted_.source); }

 private:
  Lane& lane_;
  const Group& group_;
  Envelope wanted_;
};

}  // namespace

Messenger::Messenger(Lane& lane) : lane_(lane) {
  lane_.set_handler(kTaggedHandler, *this);
  lane_.set_handler(kTaggedFailureHandler, *this);
}

void Messenger::send(const Channel& channel, int destination, int tag, const Buffer& payload,
                     SendRequest& request, SendMode mode) {
  const Peer peer = (*channel.group)[destination];
  request.rearm();
  request.lane_ = &lane_;
  request.destination_ = peer;
  request.tag_ = tag;

  Buffer source = payload;
  if (!payload.on_host()) [[unlikely]] {
    Result<Buffer> staged = stage(payload, request);
    if (!staged.ok()) {
      request.complete(staged.status());
      return;
    }
    source = *staged;
  }
  const Envelope envelope{channel.context, channel.rank, tag};
  if (mode == SendMode::kStandard && source.size <= lane_.max_payload_bytes(peer)) [[likely]] {
    lane_.send(peer, {kTaggedHandler, bytes_of(envelope), source.bytes()}, request);
  } else {
    lane_.offer(peer, kTaggedHandler, bytes_of(envelope), source, request);
  }
}

// Waits for the copy, so that the message keeps its place in the order.
Result<Buffer> Messenger::stage(const Buffer& payload, SendRequest& request) {
  request.staged_ = std::make_unique_for_overwrite<std::byte[]>(payload.size);
  const Buffer staged = Buffer::host(request.staged_.get(), payload.size);
  WEFT_TRY(copy_and_wait(lane_, staged, payload));
  return staged;
}

void Messenger::send_failure(const Channel& channel, int destination, int tag, const Status& failure) {
  const Envelope envelope{channel.context, channel.rank, tag};
  const std::string text =
      concat(static_cast<char>(failure.code()), failure.message().substr(0, kMinPayloadLimitBytes - 1));
  lane_.post((*channel.group)[destination], {kTaggedFailureHandler, bytes_of(envelope), bytes_of_text(text)});
}

void Messenger::receive(const Channel& channel, int source, int tag, const Buffer& buffer,
                        ReceiveRequest& request) {
  request.rearm();
  request.lane_ = &lane_;
  request.group_ = channel.group;
  request.envelope = {channel.context, source, tag};
  request.buffer_ = buffer;
  request.arrival_ = {};
  request.cancelled_ = false;
  if (!unexpected_.empty() && match_unexpected(request)) {
    return;
  }
  if (source != kAnySource) {
    const Peer peer = (*channel.group)[source];
    lane_.watch(peer);
    if (lane_.saw_departure()) [[unlikely]] {
      if (Status death = lane_.peers().death(peer); !death.ok()) {
        request.abandon(std::move(death));
        return;
      }
    }
  }
  posted_.push_back(request);
}

void Messenger::cancel(ReceiveRequest& request) {
  if (request.linked()) {
    request.cancelled_ = true;
    request.abandon({});
  }
}

std::optional<Arrival> Messenger::probe(const Channel& channel, int source, int tag) {
  const auto* found = static_cast<Unexpected*>(unexpected_.find({channel.context, source, tag}));
  if (found == nullptr) {
    return std::nullopt;
  }
  const bool is_offer = found->kind == Unexpected::Kind::kOffer;
  return Arrival{found->envelope.source, found->envelope.tag,
                 is_offer ? found->offer.size_bytes : found->payload.size()};
}

Result<Arrival> Messenger::wait_for_message(const Channel& channel, int source, int tag) {
  Probing awaited(lane_, *channel.group, {channel.context, source, tag});
  std::optional<Arrival> arrival;
  WEFT_TRY(lane_.wait_until(awaited, [&] {
    arrival = probe(channel, source, tag);
    return arrival.has_value();
  }));
  return *arrival;
}

void Messenger::close() {
  closed_ = true;
  unexpected_.for_each([&](MatchEntry& entry) {
    auto& message = static_cast<Unexpected&>(entry);
    if (message.kind == Unexpected::Kind::kOffer) {
      lane_.decline(message.source, message.offer);
      remove_unexpected(message);
    }
  });
}

void Messenger::on_message(Peer /*source*/, const Message& message) {
  const auto sent = read_as<Envelope>(message.header);
  const bool is_failure = message.handler == kTaggedFailureHandler;
  ReceiveRequest* request = take_posted(sent);
  if (request == nullptr) {
    add_unexpected(sent, is_failure ? Unexpected::Kind::kFailure : Unexpected::Kind::kPayload).payload =
        text_of(message.payload);
  } else if (is_failure) [[unlikely]] {
    deliver_failure(*request, sent, message.payload);
  } else {
    deliver(*request, sent, message.payload);
  }
}

void Messenger::on_offer(Peer source, Bytes header, const Offer& offer) {
  const auto sent = read_as<Envelope>(header);
  if (ReceiveRequest* request = take_posted(sent)) {
    fetch(*request, sent, source, offer);
  } else if (closed_) {
    lane_.decline(source, offer);
  } else {
    Unexpected& kept = add_unexpected(sent, Unexpected::Kind::kOffer);
    kept.source = source;
    kept.offer = offer;
  }
}

void Messenger::on_peer_lost(Peer peer) {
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

Messenger::Unexpected& Messenger::add_unexpected(const Envelope& sent, Unexpected::Kind kind) {
  if (spare_.empty()) {
    spare_.emplace_back();
  }
  kept_.splice(kept_.begin(), spare_, spare_.begin());
  Unexpected& message = kept_.front();
  message.place = kept_.begin();
  message.envelope = sent;
  message.kind = kind;
  unexpected_.push_back(message);
  return message;
}

void Messenger::remove_unexpected(Unexpected& message) {
  constexpr std::size_t kMostSpareNodes = 256;

  message.leave_queue();
  if (spare_.size() < kMostSpareNodes) {
    spare_.splice(spare_.begin(), kept_, message.place);
  } else {
    kept_.erase(message.place);
  }
}

bool Messenger::match_unexpected(ReceiveRequest& request) {
  auto* found = static_cast<Unexpected*>(unexpected_.find(request.envelope));
  if (found == nullptr) {
    return false;
  }
  switch (found->kind) {
    case Unexpected::Kind::kPayload:
      deliver(request, found->envelope, bytes_of_text(found->payload));
      break;
    case Unexpected::Kind::kOffer:
      fetch(request, found->envelope, found->source, found->offer);
      break;
    case Unexpected::Kind::kFailure:
      deliver_failure(request, found->envelope, bytes_of_text(found->payload));
      break;
  }
  remove_unexpected(*found);
  return true;
}

[[gnu::always_inline]] inline void Messenger::deliver(ReceiveRequest& request, const Envelope& sent,
                                                      Bytes payload) {
  copy_shared(request.match(sent, payload.size()), payload.data(), payload.size());
  request.complete({});
}

void Messenger::deliver_failure(ReceiveRequest& request, const Envelope& sent, Bytes payload) {
  request.arrival_ = {sent.source, sent.tag};
  request.abandon({static_cast<Code>(payload.front()), std::string(text_of(payload.subspan(1)))});
}

void Messenger::fetch(ReceiveRequest& request, const Envelope& sent, Peer source, const Offer& offer) {
  lane_.accept(source, offer, Buffer::host(request.match(sent, offer.size_bytes), offer.size_bytes), request);
}

}  // namespace weft
