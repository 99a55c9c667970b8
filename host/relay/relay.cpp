#include "host/relay/relay.h"

namespace weft::relay {

Relay::Relay(Lane& lane) : client_(lane), origin_(lane), target_(lane, origin_) {
  lane.set_handler(kRelayOfferHandler, *this);
  lane.set_handler(kRelayHandler, *this);
}

void Relay::on_message(Peer source, const Message& message) {
  if (message.handler == kRelayOfferHandler) {
    const HandlerId handler = read_as<Description>(message.payload).handler;
    client_.on_offer(source, handler, message.header, target_.on_offered(source, message.payload));
  } else if (const auto command = read_as<Command>(message.header); command.is_for_origin()) {
    origin_.on_command(source, command, message.payload);
  } else {
    target_.on_command(source, command, message.payload);
  }
}

void Relay::on_offer(Peer source, Bytes header, const Offer& offer) {
  target_.on_piece_offer(source, read_as<Command>(header), offer);
}

void Relay::on_peer_lost(Peer peer) {
  origin_.on_peer_lost(peer);
  target_.on_peer_lost(peer);
}

}  // namespace weft::relay
