#pragma once

#include "host/relay/target.h"

namespace weft::relay {

// Both ends of the protocol in wire.h, as the lane's handler.
class Relay final : private Handler {
 public:
  explicit Relay(Lane& lane);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  Origin& origin() { return origin_; }
  Target& target() { return target_; }

 private:
  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes header, const Offer& offer) override;
  void on_peer_lost(Peer peer) override;

  TransportClient& client_;
  Origin origin_;
  Target target_;
};

}  // namespace weft::relay
