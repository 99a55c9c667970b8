#pragma once

#include <span>

#include "coll/team.h"

namespace weft::coll {

// Whether two calls are small, and differ only in their data.
bool can_fuse(const Collective& one, const Collective& other);

// Runs calls that do not depend on each other. Small broadcasts, reduces, allreduces and all-gathers that
// differ only in their data share one exchange. After a failure the others still run, and the first is given.
Status run_together(Team& team, std::span<const Collective> calls);

}  // namespace weft::coll
