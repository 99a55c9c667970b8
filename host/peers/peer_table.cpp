#include "host/peers/peer_table.h"

namespace weft {

Peer PeerTable::add(ProcessId process) {
  const auto [slot, is_new] = slots_.try_emplace(process, static_cast<Peer>(peers_.size()));
  if (is_new) {
    peers_.push_back({.process = process});
  }
  return slot->second;
}

std::optional<Peer> PeerTable::find(ProcessId process) const {
  const auto found = slots_.find(process);
  return found != slots_.end() ? std::optional(found->second) : std::nullopt;
}

bool PeerTable::is_of_another_client(Peer peer) const {
  const PeerInfo& own = (*this)[self()];
  return same_job((*this)[peer].process, own.process) && (*this)[peer].client != own.client;
}

std::string PeerTable::name(Peer peer) const {
  const ProcessId process = (*this)[peer].process;
  return concat("rank ", (*this)[peer].alias.value_or(rank_in_job(process)),
                same_job(process, (*this)[self()].process) ? "" : " of another job");
}

Status PeerTable::departure(Peer peer) const {
  if (const PeerInfo& info = (*this)[peer]; info.finalized) {
    return error(Code::kPeerFinalized, name(peer), ' ',
                 info.parting.empty() ? "has finalized" : info.parting);
  }
  return (*this)[peer].loss;
}

Status PeerTable::death(Peer peer) const {
  return (*this)[peer].finalized ? Status() : (*this)[peer].loss;
}

}  // namespace weft
