#include "host/relay/origin.h"

#include <algorithm>

#include "host/layout/wire.h"
#include "host/memory/copy.h"
#include "host/relay/slot.h"

namespace weft::relay {
namespace {

// False if it does not fit beside a description.
bool encode_if_small(const FlatLayout& layout, std::vector<std::byte>& encoded) {
  constexpr std::size_t kRoomBytes = kMinPayloadLimitBytes - sizeof(Description);

  if (layout.pieces().size_bytes() > 2 * kRoomBytes) {
    return false;
  }
  encoded = encode_layout(layout);
  if (encoded.size() > kRoomBytes) {
    encoded.clear();
  }
  return !encoded.empty();
}

}  // namespace

void Origin::offer(Peer peer, HandlerId handler, Bytes header, const View& payload, Completion& sent) {
  if (const Status& loss = lane_.peers()[peer].loss; !loss.ok()) {
    sent.complete(loss);
    return;
  }
  Description description{
      .ticket = ++tickets_, .size_bytes = payload.size, .handler = handler, .attended = sent.attended()};
  Offered offered{peer, payload, &sent};
  std::vector<std::byte> message;
  if (peer != PeerTable::self() && lane_.is_neighbour(peer) && sharing_of(payload) != nullptr) {
    add_shares(description, message, offered);
  }
  const Bytes front = bytes_of(description);
  message.insert(message.begin(), front.begin(), front.end());
  offered_.emplace(description.ticket, offered);
  lane_.post(peer, {kRelayOfferHandler, header, message});
}

// What cannot be shared takes a slower path, where a real fault shows again and is reported.
void Origin::add_shares(Description& description, std::vector<std::byte>& layout, Offered& offered) {
  const View& payload = offered.payload;
  Sharing& sharing = *sharing_of(payload);
  Result<Buffer> cells = sharing.trial_cells(first_byte(payload));
  if (!cells.ok()) {
    return;
  }
  const std::size_t cell = index_of(offered.peer) % Sharing::kTrialCells;
  offered.trial_cell = cells->slice(cell * sizeof(std::uint64_t), sizeof(std::uint64_t));
  Result<Share> shared_cell = sharing.share(offered.trial_cell);
  if (!shared_cell.ok()) {
    return;
  }
  description.has_trial_cell = true;
  description.trial_cell = *shared_cell;

  Result<OffsetRange> reach = span_of(payload);
  if (!reach.ok()) {
    return;
  }
  Result<Share> shared = sharing.share(
      {displace(payload.origin, reach->begin), static_cast<std::size_t>(reach->length()), payload.space});
  tell_of_freed_memory(sharing);
  if (shared.ok() && (payload.is_contiguous() || encode_if_small(*payload.layout, layout))) {
    description.is_shared = true;
    description.payload = *shared;
    description.origin_offset = -reach->begin;
    sharers_.insert(offered.peer);
  }
}

void Origin::tell_of_freed_memory(Sharing& sharing) {
  const Command command{.kind = Command::Kind::kFreed};
  for (const Share& share : sharing.take_freed()) {
    for (const Peer peer : sharers_) {
      lane_.post(peer, {kRelayHandler, bytes_of(command), bytes_of(share)});
    }
  }
}

void Origin::adopt(Peer peer, const View& payload, Completion& sent, const Command& pull) {
  Command own_pull = pull;
  own_pull.origin_ticket = ++tickets_;
  start_pulled({peer, payload, &sent}, own_pull);
}

void Origin::on_command(Peer source, const Command& command, Bytes payload) {
  if (command.kind == Command::Kind::kTaken) {
    on_taken(source, command, outcome_of(command, payload));
    return;
  }
  const auto found = offered_.find(command.origin_ticket);
  if (found == offered_.end()) {
    return;  // it was failed when the peer was lost
  }
  const Offered offered = found->second;
  if (command.kind == Command::Kind::kTrial) {
    start_trial(offered, command);
    return;
  }
  offered_.erase(found);
  if (command.kind == Command::Kind::kPull) {
    start_pulled(offered, command);
  } else {
    offered.sent->complete(outcome_of(command, payload));
  }
}

void Origin::start_trial(const Offered& offered, const Command& request) {
  Trial& trial = trials_.emplace_back();
  trial.peer = offered.peer;
  trial.answer = {.kind = Command::Kind::kSeen, .target_ticket = request.target_ticket};
  start_copy(Buffer::host(bytes_of(trial.answer.value)), offered.trial_cell, trial.read);
  wake();
}

void Origin::start_pulled(const Offered& offered, const Command& pull) {
  Pulled& pulled = pulled_[offered.peer].emplace_back();
  pulled.offered = offered;
  pulled.pull = pull;
  wake();
}

void Origin::on_taken(Peer source, const Command& command, const Status& outcome) {
  const auto queue = pulled_.find(source);
  if (queue == pulled_.end()) {
    return;
  }
  for (Pulled& pulled : queue->second) {
    if (pulled.pull.origin_ticket != command.origin_ticket) {
      continue;
    }
    for (Piece& piece : pulled.pieces) {
      piece.is_taken |= piece.offset == command.value;
    }
    if (pulled.status.ok()) {
      pulled.status = outcome;
    }
    return;
  }
}

void Origin::on_peer_lost(Peer peer) {
  sharers_.erase(peer);
  const Status loss = lane_.peers()[peer].loss;
  if (const auto queue = pulled_.find(peer); queue != pulled_.end()) {
    for (Pulled& pulled : queue->second) {
      const bool is_delivered =
          !pulled.has_more() && std::all_of(pulled.pieces.begin(), pulled.pieces.end(),
                                            [](const Piece& piece) { return piece.is_taken; });
      if (!is_delivered) {
        pulled.status = loss;
      }
      for (Piece& piece : pulled.pieces) {
        piece.is_taken = true;
      }
    }
  }
  std::vector<Completion*> failed;
  std::erase_if(offered_, [&](const auto& entry) {
    if (entry.second.peer == peer) {
      failed.push_back(entry.second.sent);
    }
    return entry.second.peer == peer;
  });
  for (Completion* sent : failed) {
    sent->complete(loss);
  }
}

void Origin::wake() {
  stay_in(lane_.tasks());
}

bool Origin::advance() {
  bool happened = answer_trials();
  for (auto place = pulled_.begin(); place != pulled_.end();) {
    happened |= advance_queue(place->second);
    place = place->second.empty() ? pulled_.erase(place) : std::next(place);
  }
  if (pulled_.empty() && trials_.empty()) {
    unlink();
  }
  return happened;
}

bool Origin::answer_trials() {
  bool answered = false;
  for (; !trials_.empty() && trials_.front().read.done(); trials_.pop_front()) {
    const Trial& trial = trials_.front();
    post(lane_, trial.peer, trial.answer, trial.read.status());
    answered = true;
  }
  return answered;
}

// Transfers start in order, so those with pieces on the way are at the front.
bool Origin::advance_queue(std::list<Pulled>& queue) {
  bool happened = false;
  std::size_t in_flight = 0;
  for (auto place = queue.begin();
       place != queue.end() && (in_flight < kPiecesInFlight || !place->pieces.empty());) {
    Pulled& pulled = *place;
    while (pulled.has_more() && in_flight + pulled.pieces.size() < kPiecesInFlight) {
      start_piece(pulled);
      happened = true;
    }
    happened |= advance_pieces(pulled);
    if (pulled.has_more()) {
      break;
    }
    in_flight += pulled.pieces.size();
    if (pulled.pieces.empty()) {
      finish(pulled);
      place = queue.erase(place);
      happened = true;
    } else {
      ++place;
    }
  }
  return happened;
}

void Origin::start_piece(Pulled& pulled) {
  const View& payload = pulled.offered.payload;
  const std::size_t size_bytes =
      std::min({payload.size - pulled.issued_bytes, piece_bytes_for(payload), pulled.pull.value});
  const bool leaves_as_it_is = payload.is_contiguous() && lane_.carries(pulled.offered.peer, payload);
  LeasePtr slot;
  if (pulled.pull.maps_depot) {
    slot = sharing_of(payload)->take_slot(Sharing::Place::kDepot, first_byte(payload));
  }
  const bool is_in_depot = slot != nullptr;
  if (!is_in_depot && !leaves_as_it_is) {
    slot = take_slot(lane_, pulled.offered.peer, payload, size_bytes);
    if (slot == nullptr) {
      pulled.status = no_slot(size_bytes);
      return;
    }
  }

  Piece& piece = pulled.pieces.emplace_back();
  piece.offset = std::exchange(pulled.issued_bytes, pulled.issued_bytes + size_bytes);
  piece.size_bytes = size_bytes;
  piece.slot = std::move(slot);
  piece.is_in_depot = is_in_depot;
  if (piece.slot == nullptr) {
    piece.step.complete({});
  } else {
    start_copy({piece.slot->buffer()}, {payload, piece.offset}, size_bytes, piece.step);
  }
}

bool Origin::advance_pieces(Pulled& pulled) {
  bool happened = false;
  for (auto place = pulled.pieces.begin(); place != pulled.pieces.end();) {
    Piece& piece = *place;
    if (piece.step.done() && !piece.step.status().ok()) {
      piece.is_announced = piece.is_taken = true;
      if (pulled.status.ok()) {
        pulled.status = piece.step.status();
      }
    } else if (piece.step.done() && !std::exchange(piece.is_announced, true)) {
      if (pulled.status.ok()) {
        pulled.status = announce(pulled, piece);
      }
      piece.is_taken = !pulled.status.ok();
      happened = true;
    }
    const bool is_over = piece.step.done() && piece.is_taken;
    happened |= is_over;
    place = is_over ? pulled.pieces.erase(place) : std::next(place);
  }
  return happened;
}

Status Origin::announce(Pulled& pulled, Piece& piece) {
  const Peer peer = pulled.offered.peer;
  const View& payload = pulled.offered.payload;
  const Command command{.kind = Command::Kind::kPiece,
                        .origin_ticket = pulled.pull.origin_ticket,
                        .target_ticket = pulled.pull.target_ticket,
                        .value = piece.offset};
  const Buffer source = piece.slot != nullptr ? piece.slot->buffer().slice(0, piece.size_bytes)
                                              : payload.buffer().slice(piece.offset, piece.size_bytes);
  if (piece.is_in_depot) {
    Result<Share> share = sharing_of(payload)->share(source);
    WEFT_TRY(share.status());
    lane_.post(peer, {kRelayHandler, bytes_of(command), bytes_of(*share)});
  } else {
    piece.step.rearm();
    lane_.offer(peer, kRelayHandler, bytes_of(command), source, piece.step);
  }
  return {};
}

void Origin::finish(Pulled& pulled) {
  if (!pulled.status.ok()) {
    post(lane_, pulled.offered.peer,
         {.kind = Command::Kind::kFailed, .target_ticket = pulled.pull.target_ticket},
         pulled.status.within(concat("at ", lane_.peers().name(PeerTable::self()))));
  }
  pulled.offered.sent->complete(pulled.status);
}

}  // namespace weft::relay
