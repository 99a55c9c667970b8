#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>

#include "host/am/core.h"
#include "host/engine/joint_request.h"

namespace weft::am {

// A message as the program gives it. With neither `sent` nor `then`, the payload is free on return.
struct Call {
  HandlerKey handler{};
  Kind kind = Kind::kShort;
  Bytes arguments;
  View payload;  // contiguous unless this is a rendezvous
  Place place;
  JointRequest* sent = nullptr;
  Callback then;  // of a rendezvous
  bool immediate = false;
};

// Sends requests and replies. A Result<bool> is false, with nothing sent, only for an immediate call.
class Sender final : public Task {
 public:
  explicit Sender(Core& core);
  ~Sender() override;

  // The short way, for a short or medium message that has passed its checks. False if the long way is needed.
  [[gnu::always_inline]] bool try_at_once(const Route& route, HandlerKey handler, Kind kind, Bytes arguments,
                                          Bytes payload) {
    Credits::Account& account = core_.credits.account(route.peer, route.level);
    if (!route.is_reply && (!queues_.empty() || !core_.credits.allow_request(account, route.level))) {
      return false;
    }
    const Header header(route, handler, kind, core_.credits.payable(account, route.level));
    const bool sent =
        kind == Kind::kShort
            ? core_.lane.try_send(route.peer, {kCall, bytes_of(header), arguments})
            : core_.lane.try_send(route.peer, {kCall, Frame(header, {}, arguments).bytes(), payload});
    if (!sent) [[unlikely]] {
      return false;
    }
    account.owed -= header.credits();
    account.spent += route.is_reply ? 0 : 1;
    note(route, kind, payload.size());
    return true;
  }

  // Inside progress it queues where it would otherwise wait.
  Result<bool> request(const Route& route, Call& call);
  // For a reply, and for a request that has its credit.
  Result<bool> launch(const Route& route, Call& call);
  // Likewise, with the payload in the front of a reservation.
  void commit(const Route& route, const Call& call, Reservation reservation);

  Status check_size(Peer peer, Kind kind, std::size_t payload_bytes);
  // Fails for a request to a peer that has left. An origin need not stay for a reply, which is then dropped.
  Status check_presence(const Route& route) const {
    return route.is_reply ? Status() : core_.lane.peers().departure(route.peer);
  }
  // Whether a request could take a credit now.
  bool has_credit(const Route& route);
  // Waits until `ready()`, unless the peer leaves.
  Status wait_to_send(Peer peer, FunctionRef<bool()> ready);

  // Whether no request waits for a credit, and no payload that was copied for its target.
  bool is_idle() const { return queues_.empty() && copies_in_flight_ == 0; }
  std::size_t queued() const;

  void on_refusal(Peer source, const Message& message);
  void on_peer_lost(Peer peer);

 private:
  class Shipment;
  using Queue = std::deque<std::unique_ptr<Shipment>>;

  void note(const Route& route, Kind kind, std::size_t payload_bytes) {
    constexpr std::array kProtocols{Protocol::kActiveShort, Protocol::kActiveMedium, Protocol::kActiveLong,
                                    Protocol::kActiveRendezvous};
    if (core_.lane.observer().is_on()) [[unlikely]] {
      const Protocol request = kProtocols[static_cast<std::size_t>(kind)];
      core_.lane.observer().note(route.peer, route.is_reply ? Protocol::kActiveReply : request,
                                 kind == Kind::kShort ? 0 : payload_bytes);
    }
  }

  bool needs_offer(Peer peer, const Call& call);
  void give_back_credit(const Route& route);
  std::uint8_t take_payable(const Route& route);
  Result<bool> launch_eagerly(const Route& route, const Call& call);
  Result<bool> launch_through_host(const Route& route, const Call& call);
  Status copy_payload(const Call& call, std::vector<std::byte>& copy);
  Status launch_offer(const Route& route, Call& call);
  Result<std::unique_ptr<Shipment>> pack(const Route& route, Call& call, Completion* waiter);
  void dispatch(std::unique_ptr<Shipment> shipment);
  void finish(Shipment& shipment, const Status& outcome);
  bool advance() override;

  Core& core_;
  std::map<std::pair<Peer, unsigned>, Queue> queues_;  // by peer and level; none is empty
  std::unordered_map<std::uint64_t, std::unique_ptr<Shipment>> offered_;
  std::uint64_t shipment_count_ = 0;
  std::size_t copies_in_flight_ = 0;
};

}  // namespace weft::am
