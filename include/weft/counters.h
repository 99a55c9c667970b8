#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "weft/rank.h"
#include "weft/team.h"

namespace weft {

// What this process has done with one peer by one protocol.
struct Counter {
  Rank peer;
  std::string_view protocol;  // such as "active short"; the text is never freed
  std::uint64_t operations = 0;
  std::uint64_t bytes = 0;
};

// The counters for the team's ranks that are not zero, in the order of the ranks. They count all of this
// process's traffic with those peers, in any team and in MPI, since counting was turned on by
// RuntimeOptions::counters, WEFT_COUNTERS or WEFT_TRACE. Throws if it is off.
std::vector<Counter> counters(const Team& team);

}  // namespace weft
