#pragma once

// Forms teams whose members do not all make a collective call on one parent.
//
// The members talk on a channel whose context is a hash of who they are and of a `place` that they all name.
// Meetings of the same members at the same place happen in the same order everywhere; any others may overlap.
// The new team's context is one that a single member has made up, from its own id and a count, so it is like
// no other in any process.

#include "coll/bridge.h"

namespace weft::coll {

// Where members meet.
struct Venue {
  ContextId place{};
  const Status* failure = nullptr;  // of the team that the place is in, if any; it ends the meeting
};

// This process is a member of `group`.
Result<std::unique_ptr<Team>> form_team(TeamResources& resources, std::shared_ptr<const Group> group,
                                        Venue venue);

// How the leader of one side finds that of the other.
struct RemoteLeader {
  Peer peer{};
  Venue venue;
};

// Collective over two disjoint teams, which may be of different jobs. Only the leader looks at `remote`; if
// that is a failure, all of its team get it.
Result<std::unique_ptr<Bridge>> form_bridge(Team& local, int leader, Result<RemoteLeader> remote);

}  // namespace weft::coll
