#pragma once

// Makes the members of two groups reachable for each other, where they are of several jobs.

#include "coll/team.h"

namespace weft::coll {

// Collective over both sides. `leaders` is the channel of the two leaders; only they look at it.
Status introduce_sides(Team& local, int leader, const Channel& leaders);

}  // namespace weft::coll
