#pragma once

#include <memory>
#include <vector>

#include "coll/team.h"

namespace weft::coll {

// A team across nodes, as one team for each node and a team of their first ranks, the leaders. Only the
// leaders' messages cross the network.
class Hierarchy {
 public:
  // Needs no communication.
  Hierarchy(TeamResources& resources, const Channel& channel);

  // A barrier, a broadcast or an allreduce.
  Status run(const Collective& call);

 private:
  // A rank's node, in the order of the leaders, and its rank there.
  struct Place {
    int node;
    int local_rank;
  };

  Status run_on_host(const Collective& call, const Status& so_far);
  Status among_leaders(const Collective& call, const Status& so_far);

  Lane& lane_;
  int rank_;
  std::vector<Place> places_;
  std::unique_ptr<Team> node_;
  std::unique_ptr<Team> leaders_;  // null in the other ranks
};

}  // namespace weft::coll
