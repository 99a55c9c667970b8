#pragma once

#include <memory>

#include "coll/team.h"

namespace weft::coll {

// A team across nodes, as one team for each node and a team of their first ranks, the leaders. Only the
// leaders' messages cross the network. In a joined job the clients take the place of nodes, and each one's
// team is divided again.
class Hierarchy {
 public:
  // Needs no communication.
  Hierarchy(const Team& whole, ContextId context, const Placement& placement);

  // The leaders would not know what to divide an average by.
  static bool fits(const Collective& call) {
    return call.kind <= Collective::Kind::kAllreduce && !call.combination.averages;
  }
  // The path is static text.
  Status run(const Collective& call, const Status& so_far, std::string_view& path);

 private:
  Status run_stages(const Collective& call, const Status& so_far);
  Status among_leaders(const Collective& call, const Status& so_far);

  Lane& lane_;
  int rank_;
  const Placement& placement_;
  std::size_t most_staged_bytes_;  // up to here, two copies cost less than a node's two kernels
  std::unique_ptr<Team> node_;
  std::unique_ptr<Team> leaders_;  // null in the other ranks
};

}  // namespace weft::coll
