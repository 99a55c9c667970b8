#include "host/observe/recorder.h"

namespace weft {

void Recorder::note(Peer peer, Protocol protocol, std::size_t size_bytes) {
  if (index_of(peer) >= tallies_.size()) {
    tallies_.resize(index_of(peer) + 1);
  }
  Tally& tally = tallies_[index_of(peer)][static_cast<std::size_t>(protocol)];
  ++tally.operations;
  tally.bytes += size_bytes;
  timeline_.add_instant(name_of(protocol), peer, size_bytes);
}

const char* name_of(Protocol protocol) {
  static constexpr std::array kNames = {
      "tagged eager",      "tagged rendezvous", "active short",   "active medium",     "active long",
      "active rendezvous", "active reply",      "put mapped",     "put network",       "put message",
      "get mapped",        "get network",       "get message",    "atomic mapped",     "atomic network",
      "atomic message",    "shared collective", "tagged arrived", "tagged unexpected", "active handled",
      "GPU one copy",      "GPU depot",         "GPU staged",     "kernel request",    "kernel batch",
      "waited for credit", "backlogged"};
  static_assert(kNames.size() == kProtocolCount);
  return kNames[static_cast<std::size_t>(protocol)];
}

}  // namespace weft
