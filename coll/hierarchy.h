#pragma once

#include <memory>

#include "coll/team.h"

namespace weft::coll {

// A team across nodes, as one team for each node and a team of their first ranks, the leaders. Only the
// leaders' messages cross the network.
class Hierarchy {
 public:
  // Needs no communication.
  Hierarchy(TeamResources& resources, const Channel& channel, const Placement& placement);

  // The leaders would not know what to divide an average by.
  static bool fits(const Collective& call) {
    return call.kind <= Collective::Kind::kAllreduce && !call.combination.averages;
  }
  Status run(const Collective& call, const Status& so_far);

 private:
  Status run_on_host(const Collective& call, const Status& so_far);
  Status among_leaders(const Collective& call, const Status& so_far);

  Lane& lane_;
  int rank_;
  const Placement& placement_;
  std::unique_ptr<Team> node_;
  std::unique_ptr<Team> leaders_;  // null in the other ranks
};

}  // namespace weft::coll
