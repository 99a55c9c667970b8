#pragma once

// Hands round the cards by which processes reach each other.

#include "coll/team.h"

namespace weft::coll {

// Collective. It spares each member a request to the launcher for each other one.
Status introduce_members(Team& team);

// For two groups that are of several jobs. Collective over both. `leaders` is the channel of the two leaders;
// only they look at it.
Status introduce_sides(Team& local, int leader, const Channel& leaders);

}  // namespace weft::coll
