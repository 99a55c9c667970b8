#pragma once

// Looks into the jobs that have ranks on this machine, through their sentinels.

#include <sys/types.h>

#include <string>
#include <vector>

#include "host/base/status.h"

namespace weft::tools {

struct LocalRank {
  pid_t process = 0;
  std::string socket_name;
};

// Those that this user may examine, by process.
std::vector<LocalRank> find_local_ranks();
// Those that are `ancestor`, or else the nearest below it. So the jobs that these have started are left out.
std::vector<LocalRank> ranks_below(pid_t ancestor, const std::vector<LocalRank>& ranks);

// What all ranks of their job are doing, also on other nodes, as the first of these that answers finds it.
Result<std::string> examine(const std::vector<LocalRank>& ranks);

}  // namespace weft::tools
