#pragma once

#include <functional>
#include <memory>

#include "host/bootstrap/bootstrap.h"
#include "host/messaging/messenger.h"
#include "host/settings/settings.h"

namespace weft {

namespace watch {
class Watch;
}

struct TransportMakers {
  std::function<Result<std::unique_ptr<Transport>>()> near;
  // Called only once there are several nodes. They may be pretend nodes of one machine.
  std::function<Result<std::unique_ptr<Transport>>(bool on_one_machine)> far;
};

// The processes that one launcher started together.
struct Job {
  std::shared_ptr<const Group> group;
  Channel channel;  // for start-up and shut-down; the job's other contexts derive from its context
};

// What the barrier at a job's end has found.
struct Farewell {
  bool has_missed_some = false;  // as a rank has died, some may not have come yet
  bool has_other_jobs = false;   // a rank is still connected with one
};

// Both are collective. The lane was made with process_id() of the bootstrap's job name and rank, and the
// bootstrap outlives it. The watch may be null.
Result<Job> join_job(Messenger& messenger, Bootstrap& bootstrap, const Settings& settings,
                     const TransportMakers& makers, watch::Watch* watch = nullptr);

// Says goodbye, and then stays reachable until all ranks have done the same or died. A rank that still waits
// for this one thus gets an error that tells why, even if the two were never connected.
Status leave_job(Messenger& messenger, const Job& job, watch::Watch* watch = nullptr);

}  // namespace weft
