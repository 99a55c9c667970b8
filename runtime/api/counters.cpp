#include "weft/counters.h"

#include "host/observe/counter_table.h"
#include "runtime/api/call.h"

namespace weft {

std::vector<Counter> counters(const Team& team) {
  const detail::Call call(detail::door_of(team), "counters");
  const Recorder* recorder = call.lane().observer().recorder();
  if (recorder == nullptr) {
    call.fail(Code::kMisuse, "counting is off; set RuntimeOptions::counters or WEFT_COUNTERS=on");
  }
  std::vector<Counter> found;
  for (const CounterRow& row : counter_rows(*recorder, *detail::TeamAccess::state(team)->team().group())) {
    found.push_back({Rank{row.rank}, name_of(row.protocol), row.tally.operations, row.tally.bytes});
  }
  return found;
}

}  // namespace weft
