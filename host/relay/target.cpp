#include "host/relay/target.h"

#include "host/layout/wire.h"
#include "host/memory/copy.h"
#include "host/relay/slot.h"

namespace weft::relay {
namespace {

// A token has the target's ticket above the size of a piece.
constexpr int kPieceSizeBits = 27;
constexpr std::uint64_t kPieceSizeMask = (std::uint64_t{1} << kPieceSizeBits) - 1;
constexpr std::uint64_t kTicketMask = ~std::uint64_t{0} >> kPieceSizeBits;

}  // namespace

Offer Target::on_offered(Peer source, Bytes message) {
  Offered offered{source, read_as<Description>(message)};
  if (const Bytes layout = message.subspan(sizeof(Description)); !layout.empty()) {
    Result<LayoutPtr> decoded = decode_layout(layout);
    offered.description.is_shared = decoded.ok();
    offered.layout = decoded.ok() ? *decoded : nullptr;
  }
  const Offer offer{.size_bytes = offered.description.size_bytes,
                    .ticket = ++tickets_,
                    .attended = offered.description.attended,
                    .is_relayed = true};
  if (lane_.peers()[source].loss.ok()) {
    offered_.emplace(offer.ticket, std::move(offered));
  }
  return offer;
}

void Target::accept(Peer source, const Offer& offer, const View& destination, Completion& received) {
  const std::uint64_t ticket = ++tickets_ & kTicketMask;
  Accepted& accepted = accepted_[ticket];
  accepted.ticket = ticket;
  accepted.destination = destination;
  accepted.received = &received;
  stay_in(lane_.tasks());
  if (offer.is_relayed) {
    accepted.offered = std::move(offered_.extract(offer.ticket).mapped());
    choose_path(accepted);
  } else {
    accepted.offered.peer = source;
    accept_of_transport(accepted, offer);
  }
}

void Target::accept_of_transport(Accepted& accepted, const Offer& offer) {
  accepted.state = Accepted::State::kReceiving;
  const std::size_t piece_bytes = std::min(piece_bytes_for(accepted.destination), kPieceSizeMask);
  const std::uint64_t token = (accepted.ticket << kPieceSizeBits) | piece_bytes;
  if (offer.size_bytes > piece_bytes && lane_.redirect(accepted.offered.peer, offer, token)) {
    accepted.is_pulled = true;
    lane_.observer().note(accepted.offered.peer, Protocol::kGpuStaged, offer.size_bytes);
  } else {
    land(accepted, {}, offer);
  }
}

Command Target::pull_of(std::uint64_t token) {
  return {.kind = Command::Kind::kPull,
          .target_ticket = token >> kPieceSizeBits,
          .value = token & kPieceSizeMask};
}

void Target::decline(Peer source, const Offer& offer) {
  const std::uint64_t origin_ticket = offered_.extract(offer.ticket).mapped().description.ticket;
  post(lane_, source, {.kind = Command::Kind::kEnded, .origin_ticket = origin_ticket},
       error(Code::kPeerFinalized, "the target has finalized"));
}

void Target::on_command(Peer source, const Command& command, Bytes payload) {
  if (command.kind == Command::Kind::kFreed) {
    if (sharing_ != nullptr) {
      sharing_->forget(source, read_as<Share>(payload));
    }
    return;
  }
  const auto found = accepted_.find(command.target_ticket);
  if (found == accepted_.end() || found->second.is_given_up) {
    return;  // the peer is lost
  }
  Accepted& accepted = found->second;
  if (command.kind == Command::Kind::kSeen) {
    on_seen(accepted, command.value, outcome_of(command, payload));
  } else if (command.kind == Command::Kind::kPiece) {
    copy_from_depot(accepted, command, read_as<Share>(payload));
  } else {
    accepted.is_given_up = true;
    if (accepted.status.ok()) {
      accepted.status = outcome_of(command, payload);
    }
  }
}

void Target::on_piece_offer(Peer source, const Command& command, const Offer& offer) {
  if (const auto found = accepted_.find(command.target_ticket); found != accepted_.end()) {
    land(found->second, command, offer);
  } else {
    lane_.decline(source, offer);
  }
}

void Target::land(Accepted& accepted, const Command& origin, const Offer& offer) {
  const Peer peer = accepted.offered.peer;
  const View& destination = accepted.destination;
  Piece& piece = accepted.pieces.emplace_back();
  piece.origin = origin;
  piece.size_bytes = offer.size_bytes;
  if (destination.is_contiguous() && lane_.carries(peer, destination)) {
    lane_.accept(peer, offer, destination.buffer().slice(origin.value, offer.size_bytes), piece.step);
    return;
  }
  piece.source = take_slot(lane_, peer, destination, offer.size_bytes);
  if (piece.source == nullptr) {
    lane_.decline(peer, offer);
    piece.step.complete(no_slot(offer.size_bytes));
    return;
  }
  piece.needs_copy = true;
  lane_.accept(peer, offer, piece.source->buffer().slice(0, offer.size_bytes), piece.step);
}

void Target::copy_from_depot(Accepted& accepted, const Command& origin, const Share& share) {
  Piece& piece = accepted.pieces.emplace_back();
  piece.origin = origin;
  Result<LeasePtr> mapping =
      sharing_of(accepted.destination)->map(accepted.offered.peer, share, first_byte(accepted.destination));
  if (!mapping.ok()) {
    piece.step.complete(mapping.status());
    return;
  }
  piece.source = std::move(*mapping);
  piece.size_bytes = piece.source->buffer().size;
  start_copy({accepted.destination, origin.value}, {.view = piece.source->buffer(), .is_mapped = true},
             piece.size_bytes, piece.step);
}

void Target::on_peer_lost(Peer peer) {
  std::erase_if(offered_, [&](const auto& entry) { return entry.second.peer == peer; });
  for (auto& [ticket, accepted] : accepted_) {
    if (accepted.offered.peer != peer) {
      continue;
    }
    accepted.is_given_up = true;
    // Memory that its owner has lost may hold anything, so what was still being read is not to be trusted.
    if (accepted.status.ok() && (accepted.is_pulled || accepted.state != Accepted::State::kReceiving)) {
      accepted.status = lane_.peers()[peer].loss;
    }
  }
  on_trial_.erase(peer);
  if (sharing_ != nullptr) {
    sharing_->forget(peer);
  }
}

bool Target::advance() {
  bool happened = false;
  for (auto place = accepted_.begin(); place != accepted_.end();) {
    Accepted& accepted = place->second;
    if (accepted.state == Accepted::State::kUndecided && !accepted.is_given_up &&
        !on_trial_.contains(accepted.offered.peer)) {
      choose_path(accepted);
      happened = true;
    }
    happened |= advance_pieces(accepted);
    if (!accepted.pieces.empty() ||
        (!accepted.is_given_up && accepted.landed_bytes != accepted.destination.size)) {
      ++place;
      continue;
    }
    // The completion may accept another offer, which leaves `place` valid.
    accepted.trial_cell.reset();
    accepted.received->complete(accepted.status);
    place = accepted_.erase(place);
    happened = true;
  }
  if (accepted_.empty()) {
    unlink();
  }
  return happened;
}

bool Target::advance_pieces(Accepted& accepted) {
  bool happened = false;
  for (auto place = accepted.pieces.begin(); place != accepted.pieces.end();) {
    Piece& piece = *place;
    if (piece.step.done() && piece.step.status().ok() && std::exchange(piece.needs_copy, false)) {
      piece.step.rearm();
      start_copy({accepted.destination, piece.origin.value}, {piece.source->buffer()}, piece.size_bytes,
                 piece.step);
      happened = true;
    }
    if (!piece.step.done()) {
      ++place;
      continue;
    }
    if (accepted.is_writing_trial()) {
      continue_trial(accepted, piece);
    } else {
      end_piece(accepted, piece);
    }
    place = accepted.pieces.erase(place);
    happened = true;
  }
  return happened;
}

void Target::end_piece(Accepted& accepted, const Piece& piece) {
  const Peer peer = accepted.offered.peer;
  const Status& outcome = piece.step.status();
  if (outcome.ok()) {
    accepted.landed_bytes += piece.size_bytes;
  } else if (accepted.status.ok()) {
    accepted.status = outcome;
  }
  if (accepted.is_pulled) {
    Command answer = piece.origin;
    answer.kind = Command::Kind::kTaken;
    post(lane_, peer, answer, here(outcome));
    return;
  }
  accepted.is_given_up = true;  // that was the only piece
  if (accepted.state == Accepted::State::kFetching) {
    post(lane_, peer, {.kind = Command::Kind::kEnded, .origin_ticket = accepted.offered.description.ticket},
         here(outcome));
  }
}

Status Target::here(const Status& status) const {
  return status.ok() ? status : status.within(concat("at ", lane_.peers().name(PeerTable::self())));
}

}  // namespace weft::relay
