#pragma once

#include "coll/team.h"
#include "ml/group/helpers.h"
#include "ml/group/pending.h"
#include "ml/group/watchdog.h"

namespace weft::ml {

// Runs a group's collectives on host memory, one at a time. Each is a blocking call, since only those take
// the fast paths through shared memory. A thread that waits for one runs it, and otherwise a helper does.
class HostCollectives {
 public:
  HostCollectives(coll::Team& team, Watchdog& watchdog, Helpers& helpers)
      : team_(team), watchdog_(watchdog), helpers_(helpers) {}

  Status run(std::span<const Call> calls, Timeout timeout);
  std::shared_ptr<Pending> start(std::vector<Call> calls, Timeout timeout, OnDone on_done);

  bool is_idle() const;
  // Without the lane's lock.
  void wait_for_all();

 private:
  struct Job;
  using Held = std::unique_lock<std::mutex>;

  void attend(Job& job);
  void help();
  void run_first(Held& held);
  void pass_on();
  Status execute(std::span<const Call> calls, Timeout timeout);
  Status execute(const Call& call, Timeout timeout);
  Status move_data(const Call& call);

  coll::Team& team_;
  Watchdog& watchdog_;
  Helpers& helpers_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Job>> queue_;
  bool is_running_ = false;
};

}  // namespace weft::ml
