#pragma once

#include <list>
#include <optional>

#include "host/engine/lane.h"
#include "host/messaging/channel.h"
#include "host/messaging/requests.h"

namespace weft {

enum class SendMode {
  kStandard,
  kSynchronous,  // completes only once a receive has matched
};

// Tagged messages with MPI's order, on top of active messages. Ranks are those of the channel, and the caller
// has checked them. A payload that fits one message travels with its envelope; a larger one is offered.
class Messenger final : private Handler {
 public:
  explicit Messenger(Lane& lane);
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;

  Lane& lane() const { return lane_; }

  // A standard send that needs no request. False, with nothing sent, unless it can complete at once.
  bool try_send(const Channel& channel, int destination, int tag, const Buffer& payload) {
    const Envelope envelope{channel.context, channel.rank, tag};
    return payload.on_host() && lane_.try_send((*channel.group)[destination],
                                               {kTaggedHandler, bytes_of(envelope), payload.bytes()});
  }
  // The buffer and the request stay in place until the request is done.
  void send(const Channel& channel, int destination, int tag, const Buffer& payload, SendRequest& request,
            SendMode mode = SendMode::kStandard);
  void receive(const Channel& channel, int source, int tag, const Buffer& buffer, ReceiveRequest& request);
  // Takes the place of a message: the receive that matches it fails with `failure`.
  void send_failure(const Channel& channel, int destination, int tag, const Status& failure);
  // Completes a receive as cancelled, unless a message has matched it.
  static void cancel(ReceiveRequest& request);

  // Looks for a message that has arrived and is not yet received. Makes no progress.
  std::optional<Arrival> probe(const Channel& channel, int source, int tag);
  Result<Arrival> wait_for_message(const Channel& channel, int source, int tag);

  // For a process that is finalizing: declines the offers that no receive waits for, now and from now on.
  void close();

 private:
  struct Unexpected : MatchEntry {
    enum class Kind : std::uint8_t { kPayload, kOffer, kFailure };

    Kind kind = Kind::kPayload;
    Peer source{};
    Offer offer;
    std::string payload;
    std::list<Unexpected>::iterator place;
  };

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes header, const Offer& offer) override;
  void on_peer_lost(Peer peer) override;

  ReceiveRequest* take_posted(const Envelope& sent);
  Unexpected& add_unexpected(const Envelope& sent, Unexpected::Kind kind);
  void remove_unexpected(Unexpected& message);
  bool match_unexpected(ReceiveRequest& request);

  static void deliver(ReceiveRequest& request, const Envelope& sent, Bytes payload);
  static void deliver_failure(ReceiveRequest& request, const Envelope& sent, Bytes payload);
  void fetch(ReceiveRequest& request, const Envelope& sent, Peer source, const Offer& offer);
  Result<Buffer> stage(const Buffer& payload, SendRequest& request);

  Lane& lane_;
  MatchQueue posted_{MatchQueue::Holds::kReceives};
  MatchQueue unexpected_{MatchQueue::Holds::kMessages};
  std::list<Unexpected> kept_;   // owns the entries of unexpected_
  std::list<Unexpected> spare_;  // keeps nodes and their storage for reuse
  bool closed_ = false;
};

}  // namespace weft
