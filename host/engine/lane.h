#pragma once

#include <array>
#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/base/function_ref.h"
#include "host/engine/idler.h"
#include "host/engine/request.h"
#include "host/engine/task.h"
#include "host/engine/transport.h"
#include "host/peers/card.h"
#include "host/peers/peer_table.h"

namespace weft {

// Receives the active messages of one id. It runs inside progress: it may send, but never waits.
class Handler {
 public:
  virtual void on_message(Peer source, const Message& message) = 0;
  // It must see to it that the offer is answered.
  virtual void on_offer(Peer source, Bytes header, const Offer& offer) = 0;
  virtual void on_peer_lost(Peer /*peer*/) {}

 protected:
  ~Handler() = default;
};

// The ids of Weft's own handlers.
enum : HandlerId { kHelloHandler, kGoodbyeHandler, kTaggedHandler, kTaggedFailureHandler, kFirstFreeHandler };

// The engine: connections, active messages, progress and waiting. All mutable state belongs to a lane, which
// one thread uses at a time.
class Lane final : public TransportClient {
 public:
  // Finds the encoded card of a process that has not introduced itself.
  using Directory = std::function<Result<std::string>(ProcessId)>;

  explicit Lane(ProcessId self);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane();

  // ---- Set-up and connections (lane_connections.cpp)

  // `near` reaches this process and its neighbours, `far` all others. `far` may be null. Fills in the card's
  // addresses.
  void open(Card card, std::unique_ptr<Transport> near, std::unique_ptr<Transport> far, Directory directory);
  const Card& card() const { return card_; }
  // Gives a slot to a process that the directory knows.
  Peer identify(ProcessId process) override;
  // Makes a process of another job reachable.
  Peer introduce(const Card& card);
  // Opens the connection unless it is open, after which the peer's death or goodbye is noticed. A failure is
  // recorded as the peer's loss.
  void watch(Peer peer) {
    if (links_[index_of(peer)].state == Link::State::kNew) [[unlikely]] {
      connect(peer);
    }
  }
  // Tells every peer, also one that connects later, that this process is finalizing.
  void say_goodbye();
  // Waits until all that was sent no longer needs this process.
  Status flush();

  PeerTable& peers() { return peers_; }
  const PeerTable& peers() const { return peers_; }
  // Whether any peer is known to have died or finalized.
  bool saw_departure() const { return saw_departure_; }
  // The transport to a peer; null if it could not be connected.
  const Transport* route(Peer peer) {
    watch(peer);
    return links_[index_of(peer)].transport;
  }

  // ---- Active messages (lane_messages.cpp). Those to one peer arrive in order.

  void set_handler(HandlerId id, Handler& handler) { handlers_[id] = &handler; }
  // The limit of send() and post().
  std::size_t max_payload_bytes(Peer peer) {
    watch(peer);
    return links_[index_of(peer)].max_payload_bytes;
  }
  // False, with nothing sent, unless it can go at once. Both parts are free on return.
  bool try_send(Peer peer, const Message& message) {
    const Link& link = links_[index_of(peer)];
    return link.state == Link::State::kClear && message.payload.size() <= link.max_payload_bytes &&
           link.transport->try_send(peer, message);
  }
  // The header is free on return, the payload when `sent` completes.
  void send(Peer peer, const Message& message, Completion& sent) {
    watch(peer);
    if (try_send(peer, message)) [[likely]] {
      sent.complete({});
    } else {
      send_later(peer, message, &sent);
    }
  }
  // Both parts are free on return. A message to a lost peer is dropped.
  void post(Peer peer, const Message& message);
  // Sends the header alone; the target's handler says where a payload of any size goes.
  void offer(Peer peer, HandlerId handler, Bytes header, const Buffer& payload, Completion& sent);
  void accept(Peer source, const Offer& offer, const Buffer& destination, Completion& received);
  void decline(Peer source, const Offer& offer);

  // ---- Progress and waiting (lane_progress.cpp)

  TaskList& tasks() { return tasks_; }
  Idler& idler() { return idler_; }
  // Advances everything once. True if anything happened.
  bool progress();
  // progress() for a caller that may be polling in a loop of its own, which must not starve other ranks.
  void progress_politely();

  // The one way to wait. Drives progress until `done()`, or fails with the obstacle of `awaited`.
  template <class Done>
  Status wait_until(Awaited& awaited, Done done);
  // Both return only when the request is done. wait() gives its status, wait_any() its index.
  Status wait(Request& request) { return request.done() ? request.status() : wait_for_pending(request); }
  std::size_t wait_any(std::span<Request* const> requests);
  // What the current wait is for, or null.
  const Awaited* awaited() const { return awaited_; }

 private:
  // A message or an offer for which the transport had no room.
  struct Outgoing {
    HandlerId handler = 0;
    bool is_offer = false;
    std::string header;
    Buffer payload;
    std::vector<std::byte> payload_copy;
    Completion* completion = nullptr;
  };

  struct Link {
    enum class State : std::uint8_t { kNew, kClear, kBacklogged, kLost };

    State state = State::kNew;
    Transport* transport = nullptr;
    std::size_t max_payload_bytes = kMinPayloadLimitBytes;
    std::unique_ptr<Card> card;  // of a peer that was introduced, until it is connected
    std::list<Outgoing> backlog;
  };

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, HandlerId handler, Bytes header, const Offer& offer) override;
  void on_peer_lost(Peer peer, std::string_view detail) override;
  bool is_crowded() const override { return idler_.is_crowded(); }

  void connect(Peer peer);
  Status open_link(Peer peer);
  Result<Card> find_card(Peer peer);
  void on_control_message(Peer source, const Message& message);
  void lose(Peer peer, const Status& cause);

  void send_later(Peer peer, const Message& message, Completion* sent);
  void enqueue(Peer peer, Outgoing outgoing);
  bool drain_backlogs();
  bool drain_backlog(Peer peer);

  Status wait_for_pending(Request& request);
  Status idle(Awaited& awaited, Idler::Spell& spell, FunctionRef<bool()> done);
  bool sleep(std::chrono::nanoseconds limit, FunctionRef<bool()> done);
  void check_peers();
  void check_peers_if_due();

  PeerTable peers_;
  std::vector<Link> links_;  // by slot
  std::vector<Peer> backlogged_;
  std::array<Handler*, kHandlerCount> handlers_{};
  TaskList tasks_;
  Card card_;
  Directory directory_;
  bool finalizing_ = false;
  bool saw_departure_ = false;

  Idler idler_;
  Idler::Spell polling_spell_;
  const Awaited* awaited_ = nullptr;
  std::uint32_t progress_calls_ = 0;
  Idler::Clock::time_point next_peer_check_{};

  std::unique_ptr<Transport> near_;
  std::unique_ptr<Transport> far_;
  std::vector<Transport*> transports_;  // those of the two that exist
};

template <class Done>
Status Lane::wait_until(Awaited& awaited, Done done) {
  const Awaited* outer = std::exchange(awaited_, &awaited);
  Idler::Spell spell;
  Status obstacle;
  while (!done()) {
    if (!obstacle.ok()) [[unlikely]] {
      // Only now: what we wait for may have come just before the peer left.
      awaited_ = outer;
      return obstacle;
    }
    if (progress()) {
      spell = {};
    } else if (!idler_.spin(spell)) {
      obstacle = idle(awaited, spell, done);
    }
  }
  awaited_ = outer;
  return {};
}

}  // namespace weft
