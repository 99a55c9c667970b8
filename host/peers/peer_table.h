#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "host/base/status.h"
#include "host/peers/peer.h"

namespace weft {

struct PeerInfo {
  ProcessId process{};
  NodeKey node{};
  ClientKey client{};
  std::string watch_address;  // once its card has been seen
  std::optional<int> alias;   // the rank by which the program knows it, if not that of its job
  bool has_greeted = false;
  bool finalized = false;
  std::string parting;  // how it has finalized, if it said so
  Status loss;          // why it can no longer be reached
  Status verdict;       // the loss to come, which others have told of
};

// Every process that this one has heard of. There is no fixed world: the table only grows, and a slot keeps
// its meaning. References into it last until the next add().
class PeerTable {
 public:
  explicit PeerTable(ProcessId self) { add(self); }

  static constexpr Peer self() { return Peer{0}; }
  std::size_t size() const { return peers_.size(); }
  PeerInfo& operator[](Peer peer) { return peers_[index_of(peer)]; }
  const PeerInfo& operator[](Peer peer) const { return peers_[index_of(peer)]; }

  // The slot of `process`, which is new if it had none.
  Peer add(ProcessId process);
  std::optional<Peer> find(ProcessId process) const;
  // Whether the link to the peer is one between two clients of a joined job.
  bool is_of_another_client(Peer peer) const;

  // For messages: "rank 3", by its place in its own job.
  std::string name(Peer peer) const;
  // A failure that says that the peer has died or finalized; success if it has done neither.
  Status departure(Peer peer) const;
  // Success unless the peer was lost before it finalized.
  Status death(Peer peer) const;

 private:
  std::vector<PeerInfo> peers_;
  std::unordered_map<ProcessId, Peer> slots_;
};

}  // namespace weft
