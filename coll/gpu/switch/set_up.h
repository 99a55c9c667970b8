#pragma once

#include <string>

#include "coll/gpu/switch/multicast_area.h"
#include "coll/gpu/workspace.h"
#include "coll/resident.h"

namespace weft::coll::gpu {

// Collective. Loads the kernel, binds the ranks' areas to one multicast object, and tries it. If any rank
// cannot take part, all ranks succeed and get the same cause; otherwise they get no text.
Result<std::string> set_up_switch(NodeRanks& ranks, Workspace& workspace, const Scratch& scratch,
                                  MulticastArea& area);

}  // namespace weft::coll::gpu
