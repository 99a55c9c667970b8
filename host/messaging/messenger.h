#pragma once

#include <chrono>
#include <list>
#include <map>
#include <optional>

#include "host/engine/lane.h"
#include "host/messaging/channel.h"
#include "host/messaging/eager_credit.h"
#include "host/messaging/requests.h"
#include "host/settings/settings.h"

namespace weft {

enum class SendMode {
  kStandard,
  kSynchronous,  // completes only once a receive has matched
};

// A message that came before its receive. The messenger owns it.
class KeptMessage : private MatchEntry {
 public:
  Arrival arrival() const {
    return {envelope.source, envelope.tag, kind_ == Kind::kOffer ? offer_.size_bytes : payload_.size()};
  }

 private:
  friend class Messenger;

  enum class Kind : std::uint8_t { kPayload, kOffer, kAbsorbing, kFailure };

  Kind kind_ = Kind::kPayload;
  Peer source_{};
  Offer offer_;
  std::uint64_t offer_number_ = 0;
  std::string payload_;
  std::list<KeptMessage>::iterator place_;

  // Of an offer that this process may take in place of a receive.
  std::optional<std::list<KeptMessage*>::iterator> turn_;
  std::chrono::steady_clock::time_point kept_at_;
  ReceiveRequest* taker_ = nullptr;  // it matched while the payload was on its way
};

// Tagged messages with MPI's order, on top of active messages. Ranks are those of the channel, and the caller
// has checked them. A payload that fits one message travels with its envelope; a larger one is offered.
//
// A buffer and its request stay in place until the request is done. The request keeps the layout alive.
class Messenger final : private Handler, private Task {
 public:
  explicit Messenger(Lane& lane, const Settings& settings = {});
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;

  Lane& lane() const { return lane_; }

  // ---- Sending (messenger_send.cpp)

  // A standard send that needs no request. False, with nothing sent, unless it can complete at once.
  [[gnu::always_inline]] bool try_send(const Channel& channel, int destination, int tag,
                                       const View& payload) {
    const Envelope envelope{channel.context, channel.rank, tag};
    const Peer peer = (*channel.group)[destination];
    // An observer must note a send before it can arrive, which the slower way does.
    if (lane_.observer().is_on() || !payload.on_host() || !payload.is_contiguous() ||
        !credit_.covers(peer, payload.size) ||
        !lane_.try_send(peer, {kTaggedHandler, bytes_of(envelope), payload.buffer().bytes()})) [[unlikely]] {
      return false;
    }
    credit_.spend(peer, payload.size);
    return true;
  }
  void send(const Channel& channel, int destination, int tag, const View& payload, SendRequest& request,
            SendMode mode = SendMode::kStandard);
  // Takes the place of a message: the receive that matches it fails with `failure`.
  void send_failure(const Channel& channel, int destination, int tag, const Status& failure);
  // The request will complete with no help from a receive: as cancelled, unless its message had left or
  // matched.
  void cancel(SendRequest& request);

  // ---- Receiving (messenger_receive.cpp)

  [[gnu::always_inline]] void receive(const Channel& channel, int source, int tag, const View& buffer,
                                      ReceiveRequest& request) {
    request.begin(*this, *channel.group, {channel.context, source, tag}, buffer);
    const bool source_is_there = source == kAnySource || lane_.is_clear((*channel.group)[source]);
    if (source_is_there && buffer.is_contiguous() && unexpected_.empty()) [[likely]] {
      posted_.push_back(request);
    } else {
      match_or_post(request);
    }
  }
  // Completes a receive as cancelled, unless a message has matched it.
  static void cancel(ReceiveRequest& request);

  // Looks for a message that has arrived and is not yet received. Makes no progress.
  std::optional<Arrival> probe(const Channel& channel, int source, int tag);
  Result<Arrival> wait_for_message(const Channel& channel, int source, int tag);

  // The same, and no receive or probe can match the message but the receive() below. Null if there is none.
  KeptMessage* claim(const Channel& channel, int source, int tag);
  Result<KeptMessage*> wait_and_claim(const Channel& channel, int source, int tag);
  void receive(const Channel& channel, KeptMessage& claimed, const View& buffer, ReceiveRequest& request);

  // For a process that is finalizing: declines the offers that no receive waits for, now and from now on.
  void close();

  // ---- After a failure (messenger_failures.cpp)

  // Fails what waits for a match in that context, and drops what comes for it from now on. A send that was
  // offered fails when its target has revoked the context too.
  void revoke(ContextId context, const Status& cause);
  bool has_revocations() const { return !revocations_.empty(); }
  Status revocation_of(ContextId context) const;
  // Receives from any source no longer fail for the deaths of just these peers.
  void excuse(ContextId context, std::vector<Peer> dead);
  std::span<const Peer> excused_in(ContextId context) const;
  // Why no message can come for a receive or a probe.
  Status obstacle_to(const Group& group, const Envelope& wanted) const;

  // What the messages that came before their receives take, roughly.
  std::size_t kept_bytes() const { return credit_.kept_bytes(); }

 private:
  struct OfferHeader {
    Envelope envelope;
    std::uint64_t number = 0;  // by which the sender can cancel it
    std::uint64_t may_be_absorbed = 0;
  };

  // A send that waits for credit or for its payload, or behind one that does.
  struct HeldSend {
    Envelope envelope;
    View payload;
    SendMode mode = SendMode::kStandard;
    SendRequest* request = nullptr;  // null for a failure
    std::string failure;
    bool may_be_absorbed = false;
    std::unique_ptr<Completion> staging;  // the copy that fills `payload`
  };

  struct Absorption {
    KeptMessage* message = nullptr;
    Completion landed;
  };

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes header, const Offer& offer) override;
  void on_peer_lost(Peer peer) override;

  static std::string encode_failure(const Status& failure);
  void start_or_hold(Peer peer, HeldSend send);
  bool try_start(Peer peer, HeldSend& send);
  void send_eagerly(Peer peer, const HeldSend& send);
  void resume_held(Peer peer);

  void on_any_message(Peer source, const Message& message);
  void on_rare_message(Peer source, const Message& message);
  void withdraw_offer(Peer source, std::uint64_t number);
  void match_or_post(ReceiveRequest& request);
  ReceiveRequest* take_posted(const Envelope& sent);
  KeptMessage& keep(Peer source, const Envelope& sent, KeptMessage::Kind kind, Bytes payload);
  void release(KeptMessage& message);
  void receive_kept(KeptMessage& message, ReceiveRequest& request);
  static void deliver_failure(ReceiveRequest& request, const Envelope& sent, Bytes payload);
  void refuse_as_revoked(Peer source, ContextId context, const Offer& offer);

  // ---- Payloads that are not on the host (messenger_spaces.cpp)

  void send_off_host(Peer peer, HeldSend send);
  bool end_staging(HeldSend& send);
  void await_receive(KeptMessage& message);
  void wake();
  bool advance() override;
  bool send_staged();
  bool start_absorbing();
  bool finish_absorbing();

  Lane& lane_;
  EagerCredit credit_;
  MatchQueue posted_{MatchQueue::Holds::kReceives};
  MatchQueue unexpected_{MatchQueue::Holds::kMessages};
  std::list<KeptMessage> kept_;   // oldest first: those of unexpected_, and the claimed ones
  std::list<KeptMessage> spare_;  // keeps nodes and their storage for reuse
  std::map<Peer, std::list<HeldSend>> held_;
  std::unique_ptr<std::byte[]> packed_;  // an eager payload that was not contiguous
  std::uint64_t offers_made_ = 0;
  bool closed_ = false;
  std::map<ContextId, Status> revocations_;
  std::map<ContextId, std::vector<Peer>> excused_;

  std::size_t near_staging_bytes_;
  std::size_t stagings_ = 0;
  std::list<KeptMessage*> absorbable_;  // oldest first
  std::list<Absorption> absorbing_;
};

}  // namespace weft
