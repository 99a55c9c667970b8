#pragma once

#include <string>
#include <vector>

#include "host/observe/recorder.h"
#include "host/peers/group.h"

namespace weft {

struct CounterRow {
  int rank = 0;  // the peer's
  Protocol protocol{};
  Tally tally;
};

// The counters that are not zero, by rank in `group` and then by protocol.
std::vector<CounterRow> counter_rows(const Recorder& recorder, const Group& group);

// Several lines, the last without its end.
std::string counter_table(int own_rank, const std::vector<CounterRow>& rows);

}  // namespace weft
