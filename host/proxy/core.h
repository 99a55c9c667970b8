#pragma once

#include <optional>
#include <vector>

#include "host/proxy/member.h"
#include "host/proxy/order_ring.h"
#include "host/proxy/wire.h"

namespace weft::proxy {

// What the parts of a member share: its team, its way to the other members and to its GPU, and its failure.
class Core {
 public:
  // The reader of an order whose result goes to `own_reads`.
  static constexpr int kOwnReader = -2;

  Core(Lane& its_lane, Member::Options options);

  int size() const { return static_cast<int>(peers.size()); }
  Peer peer(int of_rank) const { return peers[static_cast<std::size_t>(of_rank)]; }

  // False, with nothing sent, while the transport has no room.
  bool try_send(int target, Header::Type type, std::uint64_t value, Bytes payload);
  void tell_all_others(Header::Type type, std::uint64_t value = 0, Bytes payload = {});
  // For work that has to be tried again although no doorbell may ring.
  bool was_refused_room() const { return was_refused_room_; }
  void forget_refusals() { was_refused_room_ = false; }

  // False if it has failed the team.
  bool flush_network_writes();

  bool has_failed() const { return !cause_.ok(); }
  const Status& cause() const { return cause_; }
  // Only the first counts.
  [[gnu::cold]] void fail(const Status& cause);

  Lane& lane;
  const ContextId context;
  const int rank;
  const std::vector<Peer> peers;
  Gpu* const gpu;
  std::optional<OrderRing> orders;  // if there is a GPU
  Fifo<std::byte> own_reads;

 private:
  Header header_for(int target, Header::Type type, std::uint64_t value) const {
    return {context, value, rank, target, type};
  }

  Status cause_;
  bool was_refused_room_ = false;
};

}  // namespace weft::proxy
