#pragma once

#include "coll/direct/direct_schedule.h"
#include "coll/schedule/shape.h"
#include "host/base/function_ref.h"

namespace weft::coll {

// Whether a call runs by puts and gets. It is the same in all ranks.
bool goes_directly(const Collective& call, const Placement& placement);

// For the kinds from broadcast to alltoall. The shape is not widened. `can_load` tells whether this process
// maps a rank's input.
void write_directly(DirectSchedule& schedule, const Shape& shape, FunctionRef<bool(int rank)> can_load);

}  // namespace weft::coll
