// The path of a relayed offer, from the fastest down: one copy, two through the origin's depot, or pieces
// that the transport carries.

#include "host/base/hash.h"
#include "host/memory/copy.h"
#include "host/relay/slot.h"
#include "host/relay/target.h"

namespace weft::relay {

void Target::choose_path(Accepted& accepted) {
  const Offered& offered = accepted.offered;
  if (offered.peer == PeerTable::self()) {
    fetch(accepted, {own_origin_.payload_of(offered.description.ticket)}, nullptr);
    return;
  }
  const bool may_map = offered.description.has_trial_cell && sharing_of(accepted.destination) != nullptr;
  switch (may_map ? map_depot(accepted) : Trust::kNone) {
    case Trust::kUnknown:
      // Otherwise it stays undecided until that trial is over.
      if (!on_trial_.contains(offered.peer)) {
        start_trial(accepted);
      }
      break;
    case Trust::kProved:
      if (!try_fetch(accepted)) {
        pull(accepted, true);
      }
      break;
    case Trust::kNone:
      pull(accepted, false);
      break;
  }
}

Target::Trust Target::map_depot(Accepted& accepted) {
  const Peer peer = accepted.offered.peer;
  const Share& cell = accepted.offered.description.trial_cell;
  const void* beside = first_byte(accepted.destination);
  Sharing& sharing = *sharing_of(accepted.destination);
  sharing_ = &sharing.lasting();
  accepted.link = sharing.link_of(cell, beside);
  const Trust trust = trust_[{peer, accepted.link}];
  if (trust == Trust::kNone) {
    return trust;
  }
  Result<LeasePtr> mapping = sharing.map(peer, cell, beside);
  if (mapping.ok()) {
    accepted.trial_cell = std::move(*mapping);
    return trust;
  }
  if (mapping.status().code() != Code::kOutOfResources) {
    distrust(accepted, mapping.status().message());
  }
  return Trust::kNone;
}

// The value passes through a slot of our own, so that the write goes from device to device.
void Target::start_trial(Accepted& accepted) {
  LeasePtr slot =
      sharing_of(accepted.destination)->take_slot(Sharing::Place::kDepot, first_byte(accepted.destination));
  if (slot == nullptr) {
    pull(accepted, false);
    return;
  }
  on_trial_.insert(accepted.offered.peer);
  accepted.state = Accepted::State::kLoadingTrial;
  Piece& piece = accepted.pieces.emplace_back();
  piece.source = std::move(slot);
  piece.origin.value = trial_value(accepted);
  start_copy(piece.source->buffer(), Buffer::host(bytes_of(piece.origin.value)), piece.step);
}

// A write that fails is not seen, which is all that the trial needs to know.
void Target::continue_trial(Accepted& accepted, Piece& piece) {
  if (accepted.state == Accepted::State::kLoadingTrial) {
    accepted.state = Accepted::State::kWritingTrial;
    Piece& write = accepted.pieces.emplace_back();
    write.source = std::move(piece.source);
    start_copy({.view = accepted.trial_cell->buffer(), .is_mapped = true}, {write.source->buffer()},
               sizeof(std::uint64_t), write.step);
    return;
  }
  accepted.state = Accepted::State::kAwaitingTrial;
  post(lane_, accepted.offered.peer,
       {.kind = Command::Kind::kTrial,
        .origin_ticket = accepted.offered.description.ticket,
        .target_ticket = accepted.ticket});
}

// It differs from all that earlier trials have left in the cell.
std::uint64_t Target::trial_value(const Accepted& accepted) const {
  return hash_combine(static_cast<std::uint64_t>(lane_.card().process), accepted.ticket);
}

void Target::on_seen(Accepted& accepted, std::uint64_t value, const Status& outcome) {
  on_trial_.erase(accepted.offered.peer);
  if (!outcome.ok()) {
    pull(accepted, false);  // the origin's trouble says nothing of the link
    return;
  }
  if (value == trial_value(accepted)) {
    trust_[{accepted.offered.peer, accepted.link}] = Trust::kProved;
  } else {
    distrust(accepted,
             "peer access is advertised, but a trial write did not arrive; PCIe ACS or an IOMMU may be in "
             "the way");
  }
  accepted.state = Accepted::State::kUndecided;
}

void Target::distrust(const Accepted& accepted, std::string_view reason) {
  trust_[{accepted.offered.peer, accepted.link}] = Trust::kNone;
  if (!std::exchange(has_reported_, true)) {
    report(concat("GPU data from ", lane_.peers().name(accepted.offered.peer), " to ",
                  lane_.peers().name(PeerTable::self()), " goes through the host: ", reason));
  }
}

bool Target::try_fetch(Accepted& accepted) {
  const Offered& offered = accepted.offered;
  if (!offered.description.is_shared) {
    return false;
  }
  Result<LeasePtr> mapping =
      sharing_of(accepted.destination)
          ->map(offered.peer, offered.description.payload, first_byte(accepted.destination));
  if (!mapping.ok()) {
    return false;
  }
  View source((*mapping)->buffer());
  source.origin = displace(source.origin, offered.description.origin_offset);
  source.size = accepted.destination.size;
  source.layout = offered.layout.get();
  fetch(accepted, {.view = source, .is_mapped = true}, std::move(*mapping));
  return true;
}

void Target::fetch(Accepted& accepted, const Spot& from, LeasePtr mapping) {
  accepted.state = Accepted::State::kFetching;
  lane_.observer().note(accepted.offered.peer, Protocol::kGpuOneCopy, accepted.destination.size);
  Piece& piece = accepted.pieces.emplace_back();
  piece.size_bytes = accepted.destination.size;
  piece.source = std::move(mapping);
  start_copy({accepted.destination}, from, piece.size_bytes, piece.step);
}

void Target::pull(Accepted& accepted, bool maps_depot) {
  accepted.state = Accepted::State::kReceiving;
  accepted.is_pulled = true;
  lane_.observer().note(accepted.offered.peer, maps_depot ? Protocol::kGpuDepot : Protocol::kGpuStaged,
                        accepted.destination.size);
  post(lane_, accepted.offered.peer,
       {.kind = Command::Kind::kPull,
        .maps_depot = maps_depot,
        .origin_ticket = accepted.offered.description.ticket,
        .target_ticket = accepted.ticket,
        .value = piece_bytes_for(accepted.destination)});
}

}  // namespace weft::relay
