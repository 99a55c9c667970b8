#pragma once

#include <optional>

#include "coll/collective.h"
#include "coll/gpu/switch/arguments.h"

namespace weft::coll::gpu {

// Empty if the switch has no instruction for it.
std::optional<SwitchOperation> switch_operation(Reduction reduction, NarrowFloat narrow);

// Whether the switch kernel can do the call. The same in all ranks.
bool fits_a_switch(const Collective& call);

}  // namespace weft::coll::gpu
