#pragma once

#include "host/base/status.h"

namespace weft::tools {

// One of two ranks, each on its device 0. Rank 0 sends a small message of each kind, and rank 1 checks it and
// prints the path that the runtime's counters show. So the report cannot differ from what a job does.
Status run_trial();

}  // namespace weft::tools
