#include "host/shm/transfers.h"

#include "host/kernels/kernels.h"
#include "host/layout/pack.h"

namespace weft::shm {
namespace {

struct Description {
  std::uint64_t size_bytes;
  std::uint64_t ticket;
  std::uint64_t address;  // 0 unless the payload is contiguous
  std::uint32_t handler;
  std::uint32_t attended;
};
static_assert(sizeof(Description) == 32);

// The list is in order before the completion runs, which may start another transfer.
template <class Transfer>
void finish_first(std::list<Transfer>& transfers) {
  Completion* completion = transfers.front().completion;
  transfers.pop_front();
  completion->complete({});
}

}  // namespace

bool Transfers::try_offer(HandlerId handler, Bytes header, const View& payload, Completion& sent) {
  const std::uint64_t address =
      payload.is_contiguous() ? reinterpret_cast<std::uintptr_t>(payload.origin) : 0;
  const Description description{payload.size, next_ticket_, address, handler, sent.attended() ? 1U : 0U};
  if (!outlet_.try_send({kOffered, header, bytes_of(description)})) {
    return false;
  }
  offered_.emplace(next_ticket_++, Transfer{payload, &sent});
  return true;
}

void Transfers::accept(const Offer& offer, const View& destination, Completion& received, bool is_crowded) {
  // Two cores that copy in turn beat one that copies through the kernel, but only while both are at it.
  const bool in_pieces = offer.attended && received.attended() && !is_crowded;
  if (try_fetch(offer, destination, in_pieces)) {
    reply(kFetched, offer.ticket);
    received.complete({});
  } else {
    incoming_.push_back({destination, &received});
    reply(kPulled, offer.ticket);
  }
}

bool Transfers::try_fetch(const Offer& offer, const View& destination, bool prefer_pieces) {
  if (offer.size_bytes == 0) {
    return true;
  }
  if (neighbourhood_.is_self(peer_)) {
    copy_view(destination, offered_.at(offer.ticket).view);
    return true;
  }
  return !prefer_pieces && offer.location != 0 && destination.is_contiguous() &&
         neighbourhood_.read_memory(peer_, offer.location, {destination.origin, destination.size});
}

void Transfers::on_message(const Message& message, TransportClient& client) {
  if (message.handler == kPiece) {
    on_piece(message.payload);
    return;
  }
  if (message.handler == kOffered) {
    const auto description = read_as<Description>(message.payload);
    client.on_offer(
        peer_, static_cast<HandlerId>(description.handler), message.header,
        {description.size_bytes, description.ticket, description.address, description.attended != 0});
    return;
  }
  const Transfer answered = offered_.extract(read_as<std::uint64_t>(message.header)).mapped();
  if (message.handler == kPulled) {
    outgoing_.push_back(answered);
  } else if (message.handler == kRedirected) {
    client.on_redirected(peer_, read_as<std::uint64_t>(message.payload), answered.view, *answered.completion);
  } else if (message.handler == kFetched) {
    answered.completion->complete({});
  } else {
    answered.completion->complete(error(Code::kPeerFinalized, "the target has finalized"));
  }
}

void Transfers::on_piece(Bytes piece) {
  Transfer& transfer = incoming_.front();
  if (transfer.view.is_contiguous()) {
    kernels().copy(transfer.view.origin + transfer.moved_bytes, piece.data(), piece.size());
  } else {
    unpack(transfer.view, transfer.moved_bytes, piece);
  }
  transfer.moved_bytes += piece.size();
  if (transfer.moved_bytes == transfer.view.size) {
    finish_first(incoming_);
  }
}

void Transfers::reply(HandlerId kind, std::uint64_t ticket, std::uint64_t token) {
  const Reply answer{kind, ticket, token};
  if (!replies_.empty() || !outlet_.try_send(answer.message())) {
    replies_.push_back(answer);
  }
}

bool Transfers::send_more() {
  const bool replied = send_replies();
  return send_pieces() || replied;
}

bool Transfers::send_replies() {
  const std::size_t before = replies_.size();
  while (!replies_.empty() && outlet_.try_send(replies_.front().message())) {
    replies_.pop_front();
  }
  return replies_.size() != before;
}

bool Transfers::send_pieces() {
  // Then it is the turn of what comes the other way.
  constexpr int kMostPiecesAtOnce = 4;
  int sent = 0;
  for (; sent < kMostPiecesAtOnce && !outgoing_.empty(); ++sent) {
    Transfer& transfer = outgoing_.front();
    const std::size_t size_bytes = std::min(piece_bytes_, transfer.view.size - transfer.moved_bytes);
    if (!try_send_piece(transfer.view, transfer.moved_bytes, size_bytes)) {
      break;
    }
    transfer.moved_bytes += size_bytes;
    if (transfer.moved_bytes == transfer.view.size) {
      finish_first(outgoing_);
    }
  }
  return sent != 0;
}

bool Transfers::try_send_piece(const View& payload, std::size_t offset, std::size_t size_bytes) {
  if (payload.is_contiguous()) {
    return outlet_.try_send({.handler = kPiece, .payload = {payload.origin + offset, size_bytes}});
  }
  if (!outlet_.lends_memory()) {
    packed_.resize(size_bytes);
    pack(payload, offset, packed_);
    return outlet_.try_send({.handler = kPiece, .payload = packed_});
  }
  std::byte* place = outlet_.try_reserve(0, size_bytes);
  if (place != nullptr) {
    pack(payload, offset, {place, size_bytes});
    outlet_.commit({.handler = kPiece, .payload = {place, size_bytes}});
  }
  return place != nullptr;
}

void Transfers::fail_all() {
  replies_.clear();
  std::list<Transfer> failed = std::exchange(incoming_, {});
  failed.splice(failed.end(), outgoing_);
  for (const auto& [ticket, transfer] : std::exchange(offered_, {})) {
    failed.push_back(transfer);
  }
  for (const Transfer& transfer : failed) {
    transfer.completion->complete(error(Code::kPeerDied, "the peer has died"));
  }
}

}  // namespace weft::shm
