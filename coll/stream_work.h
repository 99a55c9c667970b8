#pragma once

#include "coll/team.h"
#include "host/stream/scheduler.h"

namespace weft::coll {

// Queues a collective on a stream, where it runs as a schedule. The buffers' spaces are left to the
// scheduler, and `blocks` are the call's. If this fails, it does not count as a call of the team's.
Status enqueue(Team& team, const Collective& call, std::unique_ptr<Blocks> blocks,
               stream::Scheduler& scheduler, stream::Handle stream, stream::Api api);

}  // namespace weft::coll
