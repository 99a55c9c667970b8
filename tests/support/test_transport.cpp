#include "tests/support/test_transport.h"

#include <algorithm>

#include "host/base/hash.h"
#include "host/layout/pack.h"
#include "tests/support/contract.h"

namespace weft::test {
namespace {

constexpr std::size_t kQueueLimit = 24;

template <class Map>
typename Map::mapped_type take_out(Map& map, const typename Map::key_type& key) {
  auto node = map.extract(key);
  require(!node.empty(), "an offer is answered once");
  return std::move(node.mapped());
}

}  // namespace

TestTransport::TestTransport(TestNetwork& network, TransportClient& client, ProcessId self)
    : network_(network),
      client_(client),
      self_(self),
      doorbell_(network.attach(self)),
      random_(hash_combine(network.seed(), static_cast<std::uint64_t>(self))) {}

Status TestTransport::connect(Peer peer, ProcessId process, std::string_view /*address*/) {
  require(!links_.contains(peer), "a peer is connected once");
  access_.connect(peer, process);
  if (network_.has_ended(process, self_) && one_in(2)) {
    return error(Code::kPeerDied, "the peer was dropped");
  }
  links_[peer].process = process;
  return {};
}

bool TestTransport::try_send(Peer peer, const Message& message) {
  if (!has_room(peer, message)) {
    return false;
  }
  send(peer, {.handler = message.handler,
              .header = std::string(text_of(message.header)),
              .payload = std::string(text_of(message.payload))});
  return true;
}

bool TestTransport::try_offer(Peer peer, HandlerId handler, Bytes header, const View& payload,
                              Completion& sent) {
  require(payload.on_host(), "every buffer is on the host");
  if (!has_room(peer, {handler, header, {}})) {
    return false;
  }
  const Offer offer{.size_bytes = payload.size, .ticket = next_ticket_++};
  link_to(peer).offered[offer.ticket] = {payload, &sent};
  send(peer, {.kind = Packet::Kind::kOffer,
              .handler = handler,
              .header = std::string(text_of(header)),
              .offer = offer});
  return true;
}

void TestTransport::accept(Peer source, const Offer& offer, const View& destination, Completion& received) {
  require(destination.on_host(), "every buffer is on the host");
  require(destination.size == offer.size_bytes, "the destination has the offer's size");
  link_to(source).accepted[offer.ticket] = {destination, &received};
  send(source, {.kind = Packet::Kind::kAccepted, .offer = offer});
}

void TestTransport::decline(Peer source, const Offer& offer) {
  send(source, {.kind = Packet::Kind::kDeclined, .offer = offer});
}

bool TestTransport::poll() {
  require(!std::exchange(reporting_, true), "poll() is not called from a handler");
  bool happened = finish_transfers();
  happened |= access_.poll();
  std::vector<ProcessId> senders = network_.senders_to(self_);
  std::shuffle(senders.begin(), senders.end(), random_);
  for (const ProcessId sender : senders) {
    // Bursts let several messages in between two looks of a waiting caller.
    for (std::uint64_t burst = 1 + random_() % 8; burst != 0; --burst) {
      if (const std::optional<Packet> packet = network_.take(sender, self_)) {
        deliver(client_.identify(sender), *packet);
        happened = true;
      }
    }
  }
  reporting_ = false;
  return happened;
}

void TestTransport::check_peers() {
  require(!std::exchange(reporting_, true), "check_peers() is not called from a handler");
  std::vector<Peer> gone;
  for (const auto& [peer, link] : links_) {
    if (network_.has_ended(link.process, self_)) {
      gone.push_back(peer);
    }
  }
  for (const Peer peer : gone) {
    lose(peer);
  }
  reporting_ = false;
}

bool TestTransport::flush() {
  return std::all_of(links_.begin(), links_.end(),
                     [](const auto& link) { return link.second.offered.empty(); });
}

TestTransport::Link& TestTransport::link_to(Peer peer) {
  const auto link = links_.find(peer);
  require(link != links_.end(), "only a peer that is connected and not lost is sent to or answered");
  return link->second;
}

bool TestTransport::has_room(Peer peer, const Message& message) {
  require(message.handler < kHandlerCount, "a handler's id is below kHandlerCount");
  require(message.header.size() <= kMaxHeaderBytes, "a header is within kMaxHeaderBytes");
  require(message.payload.size() <= max_payload_bytes(), "a payload is within max_payload_bytes()");
  return network_.queued(self_, link_to(peer).process) < kQueueLimit && !one_in(5);
}

void TestTransport::send(Peer peer, Packet packet) {
  packet.delay_polls = pick_delay(random_);
  network_.send(self_, link_to(peer).process, std::move(packet));
}

void TestTransport::deliver(Peer source, const Packet& packet) {
  switch (packet.kind) {
    case Packet::Kind::kMessage:
      client_.on_message(source,
                         {packet.handler, bytes_of_text(packet.header), bytes_of_text(packet.payload)});
      break;
    case Packet::Kind::kOffer:
      client_.on_offer(source, packet.handler, bytes_of_text(packet.header), packet.offer);
      break;
    case Packet::Kind::kAccepted: {
      const Transfer transfer = take_out(link_to(source).offered, packet.offer.ticket);
      std::string payload(transfer.view.size, '\0');
      pack(transfer.view, 0, std::as_writable_bytes(std::span(payload)));
      send(source, {.kind = Packet::Kind::kData, .payload = std::move(payload), .offer = packet.offer});
      finishing_.push_back({source, transfer.completion, pick_delay(random_)});
      break;
    }
    case Packet::Kind::kDeclined:
      take_out(link_to(source).offered, packet.offer.ticket)
          .completion->complete(error(Code::kPeerFinalized, "the offer was declined"));
      break;
    case Packet::Kind::kData: {
      const Transfer transfer = take_out(link_to(source).accepted, packet.offer.ticket);
      unpack(transfer.view, 0, bytes_of_text(packet.payload));
      finishing_.push_back({source, transfer.completion, pick_delay(random_)});
      break;
    }
  }
}

bool TestTransport::finish_transfers() {
  const std::size_t finished = finishing_.remove_if([](Finishing& transfer) {
    if (transfer.delay_polls-- != 0) {
      return false;
    }
    transfer.completion->complete({});
    return true;
  });
  return finished != 0;
}

void TestTransport::lose(Peer peer) {
  const auto is_with_peer = [&](const Finishing& transfer) { return transfer.peer == peer; };
  while (std::any_of(finishing_.begin(), finishing_.end(), is_with_peer)) {
    finish_transfers();
  }
  while (access_.is_busy_with(peer)) {
    access_.poll();
  }
  // A completion may start another transfer with the peer.
  Link& link = link_to(peer);
  while (!link.offered.empty() || !link.accepted.empty()) {
    Transfers& transfers = link.offered.empty() ? link.accepted : link.offered;
    take_out(transfers, transfers.begin()->first)
        .completion->complete(error(Code::kPeerDied, "the peer was dropped"));
  }
  links_.erase(peer);
  client_.on_peer_lost(peer, "");
}

}  // namespace weft::test
