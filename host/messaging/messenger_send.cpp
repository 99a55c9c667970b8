#include <algorithm>

#include "host/layout/pack.h"
#include "host/messaging/messenger.h"

namespace weft {
namespace {

Status withdrawn() {
  return error(Code::kPeerFinalized, "withdrawn");
}

// Whether a payload that one message could carry is better offered, so that packing and unpacking overlap.
bool is_faster_in_pieces(Lane& lane, Peer peer, const View& payload) {
  constexpr std::size_t kLeastBytes = 16 * kKiB;

  return !payload.is_contiguous() && payload.size >= kLeastBytes &&
         payload.size <= lane.max_payload_bytes(peer) && peer != PeerTable::self() &&
         lane.is_neighbour(peer) && !lane.idler().is_crowded();
}

}  // namespace

void Messenger::send(const Channel& channel, int destination, int tag, const View& payload,
                     SendRequest& request, SendMode mode) {
  const Peer peer = (*channel.group)[destination];
  request.begin(*this, channel.context, peer, tag);
  if (mode == SendMode::kStandard &&
      (payload.is_contiguous() ? try_send(channel, destination, tag, payload)
                               : try_send_packed(channel, destination, tag, payload))) [[likely]] {
    request.complete({});
    return;
  }

  request.layout_ = retain_layout(payload);
  lane_.watch(peer);
  HeldSend send{{channel.context, channel.rank, tag}, payload.size == 0 ? View() : payload, mode, &request};
  if (send.payload.on_host()) {
    if (mode == SendMode::kStandard && request.attended() && is_faster_in_pieces(lane_, peer, payload)) {
      send.absorbed = Absorbed::kAtOnce;
    }
    start_or_hold(peer, std::move(send));
  } else {
    send_off_host(peer, std::move(send));
  }
}

// Packing straight into a neighbour's ring would wait for each of its lines.
Bytes Messenger::pack_aside(const View& payload) {
  if (packed_ == nullptr) {
    packed_ = std::make_unique_for_overwrite<std::byte[]>(kMaxPayloadLimitBytes);
  }
  pack(payload, 0, {packed_.get(), payload.size});
  return {packed_.get(), payload.size};
}

// Only for a payload so short that packing it in vain would cost little.
bool Messenger::try_send_packed(const Channel& channel, int destination, int tag, const View& payload) {
  return payload.on_host() && payload.size <= kMinPayloadLimitBytes &&
         try_send(channel, destination, tag, Buffer::host(pack_aside(payload)));
}

void Messenger::send_failure(const Channel& channel, int destination, int tag, const Status& failure) {
  start_or_hold((*channel.group)[destination],
                {.envelope = {channel.context, channel.rank, tag}, .failure = encode_failure(failure)});
}

std::string Messenger::encode_failure(const Status& failure) {
  return concat(static_cast<char>(failure.code()), failure.message().substr(0, kMinPayloadLimitBytes - 1));
}

void Messenger::start_or_hold(Peer peer, HeldSend send) {
  if (held_.contains(peer) || !try_start(peer, send)) {
    lane_.observer().note(peer, Protocol::kWaitedForCredit, send.payload.size);
    credit_.freeze(peer);
    held_[peer].push_back(std::move(send));
  }
}

// False if it must wait.
bool Messenger::try_start(Peer peer, HeldSend& send) {
  if (send.staging != nullptr && !end_staging(send)) {
    return false;
  }
  if (send.request != nullptr && send.request->cancelling_) {
    send.request->complete(withdrawn());
    return true;
  }
  if (send.request == nullptr) {
    lane_.post(peer, {kTaggedFailureHandler, bytes_of(send.envelope), bytes_of_text(send.failure)});
    return true;
  }
  const std::size_t most_bytes =
      send.payload.is_contiguous() ? lane_.max_eager_bytes(peer) : lane_.max_payload_bytes(peer);
  if (send.mode == SendMode::kStandard && send.payload.on_host() && send.absorbed == Absorbed::kNo &&
      send.payload.size <= most_bytes) {
    if (credit_.covers(peer, send.payload.size)) {
      send_eagerly(peer, send);
      return true;
    }
    if (!credit_.is_refused(peer)) {
      return false;
    }
  }
  send.request->offer_number_ = ++offers_made_;
  const OfferHeader header{send.envelope, offers_made_, send.absorbed};
  lane_.observer().note(peer, Protocol::kTaggedRendezvous, send.payload.size);
  lane_.offer(peer, kTaggedHandler, bytes_of(header), send.payload, *send.request);
  return true;
}

void Messenger::send_eagerly(Peer peer, const HeldSend& send) {
  const std::size_t size_bytes = send.payload.size;
  const Bytes header = bytes_of(send.envelope);
  SendRequest& request = *send.request;
  credit_.spend(peer, size_bytes);
  lane_.observer().note(peer, Protocol::kTaggedEager, size_bytes);
  if (send.payload.is_contiguous()) {
    lane_.send(peer, {kTaggedHandler, header, send.payload.buffer().bytes()}, request);
    return;
  }
  const Bytes packed = pack_aside(send.payload);
  if (lane_.try_send(peer, {kTaggedHandler, header, packed})) {
    request.complete({});
    return;
  }
  request.staged_ = std::make_unique_for_overwrite<std::byte[]>(size_bytes);
  std::memcpy(request.staged_.get(), packed.data(), size_bytes);
  lane_.send(peer, {kTaggedHandler, header, {request.staged_.get(), size_bytes}}, request);
}

void Messenger::resume_held(Peer peer) {
  const auto held = held_.find(peer);
  if (held == held_.end()) {
    return;
  }
  credit_.thaw(peer);
  std::list<HeldSend>& sends = held->second;
  while (!sends.empty() && try_start(peer, sends.front())) {
    sends.pop_front();
  }
  if (sends.empty()) {
    held_.erase(held);
  } else {
    credit_.freeze(peer);
  }
}

void Messenger::cancel(SendRequest& request) {
  if (request.done() || std::exchange(request.cancelling_, true)) {
    return;
  }
  const Peer peer = request.destination_;
  if (request.offer_number_ != 0) {
    lane_.post(peer, {kTaggedCancelHandler, bytes_of(request.offer_number_)});
    return;
  }
  const auto held = held_.find(peer);
  // One that is being copied is withdrawn when that has ended.
  const auto is_of_request = [&](const HeldSend& send) {
    return send.request == &request && send.staging == nullptr;
  };
  if (held != held_.end() && held->second.remove_if(is_of_request) != 0) {
    request.complete(withdrawn());
    resume_held(peer);
  }
}

}  // namespace weft
