#include "host/peers/peer_table.h"

#include "host/base/hash.h"

namespace weft {

ProcessId process_id(std::string_view job_name, int rank) {
  return ProcessId{hash_text(job_name) << kRankBits | static_cast<std::uint64_t>(rank)};
}

int rank_in_job(ProcessId process) {
  return static_cast<int>(static_cast<std::uint64_t>(process) % kMaxJobSize);
}

bool same_job(ProcessId first, ProcessId second) {
  return static_cast<std::uint64_t>(first) >> kRankBits == static_cast<std::uint64_t>(second) >> kRankBits;
}

Peer PeerTable::add(ProcessId process) {
  const auto [slot, is_new] = slots_.try_emplace(process, static_cast<Peer>(peers_.size()));
  if (is_new) {
    peers_.push_back({.process = process});
  }
  return slot->second;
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
