#pragma once

#include <vector>

#include "tools/mpiexec/hosts.h"
#include "tools/mpiexec/options.h"

namespace weft::launcher {

// Where a job's ranks go.
struct Layout {
  std::vector<Host> hosts;  // each with its number of ranks as its slots; none if the user has named none
  bool takes_hosts_in_turn = false;   // else each host's ranks are consecutive
  std::optional<int> ranks_per_node;  // for the nodes of a Slurm allocation

  // For each rank, its host's place in `hosts`.
  std::vector<int> host_of_each_rank() const;
};

// Reads the hosts. A lone program with no -n gets its number of ranks here.
Result<Layout> lay_out(Options& options);

}  // namespace weft::launcher
