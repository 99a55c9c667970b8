#pragma once

#include "host/stream/scheduler.h"
#include "runtime/api/call.h"

namespace weft::detail {

// Throws without GPU support, and where the call may not block.
inline stream::Scheduler& scheduler_of(const Call& call) {
  call.check_may_block();
  Result<stream::Scheduler*> scheduler = call.instance().streams();
  call.check(scheduler.status());
  return **scheduler;
}

}  // namespace weft::detail
