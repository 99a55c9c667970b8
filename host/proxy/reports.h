#pragma once

#include "host/proxy/gpu.h"

namespace weft::proxy {

// What a kernel of `rank` has reported, in words. `earlier` is the team's failure if another came first,
// which is what aborts a wait.
Status failure_of_report(const abi::Report& report, int rank, const Status& earlier);

}  // namespace weft::proxy
