#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "coll/bridge.h"
#include "mpi_shim/rules/attributes.h"
#include "mpi_shim/rules/error.h"

namespace weft::mpi {

class AttachedBuffer;
struct Topology;

// What a communicator gets from the one that it is made of.
struct Heritage {
  ErrorHandler errhandler;
  SessionHandle session;  // null in the world model
};

struct Communicator : Heritage {
  // For point-to-point calls. In an inter-communicator its group is the remote one, and its rank the local.
  const Channel& channel() const { return messages; }
  bool is_inter() const { return bridge != nullptr; }
  // Of both groups, if it has two.
  coll::Team& whole() const { return is_inter() ? bridge->whole() : *team; }

  Channel messages;
  coll::Team* team = nullptr;  // of the local group
  int users = 1;               // the program's handle, and each request
  std::unique_ptr<coll::Bridge> bridge;
  std::unique_ptr<coll::Team> owned_team;  // null in the predefined ones, and beside a bridge
  std::shared_ptr<const Topology> topology;
  std::optional<Integer> stream;  // its MPIX_Stream
  Attributes attributes;
  std::uint32_t assertions = 0;               // a bit for each mpi_assert hint that is true
  std::optional<std::string> asserted_kinds;  // of memory
  std::string name;
  std::shared_ptr<AttachedBuffer> attached_buffer;
  // How many partitioned requests have been made, by whether they send, by rank and by tag.
  std::map<std::tuple<bool, Integer, Integer>, std::uint64_t> partitioned_inits;
  std::vector<Peer> failed;      // in the order in which the program has learnt of them
  std::size_t acknowledged = 0;  // the first of those
};

// For a call that takes only one of the two kinds.
Communicator& intra_communicator(CommHandle comm, const char* name = "comm");
Communicator& inter_communicator(CommHandle comm, const char* name = "comm");

Communicator make_communicator(std::unique_ptr<coll::Team> team, const Heritage& heritage);
Communicator make_communicator(std::unique_ptr<coll::Bridge> bridge, const Heritage& heritage);

// A new communicator, or the null handle for null.
CommHandle add_communicator(std::unique_ptr<coll::Team> team, const Heritage& heritage);
CommHandle add_communicator(std::unique_ptr<coll::Bridge> bridge, const Heritage& heritage);

template <class Members>
CommHandle add_communicator(Result<std::unique_ptr<Members>> members, const Heritage& heritage) {
  check(members.status());
  return add_communicator(std::move(*members), heritage);
}

}  // namespace weft::mpi
