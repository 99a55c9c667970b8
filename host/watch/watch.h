#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "host/engine/job.h"
#include "host/watch/sentinel.h"

namespace weft::watch {

// The lane's side of the sentinel: it turns news into losses, answers inquiries and keeps the time limit. Its
// caller holds the lane's lock.
class Watch final : private Ticker {
 public:
  Watch(Lane& lane, Bootstrap& bootstrap, const Settings& settings)
      : lane_(lane), bootstrap_(bootstrap), settings_(settings) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() override { lane_.set_bell(-1); }

  // Null until it has started.
  Sentinel* sentinel() const { return sentinel_.get(); }
  Lane& lane() const { return lane_; }
  // For the key of a team that a member has revoked.
  std::function<void(std::uint64_t key, const Status& cause)> on_revoked;

  // ---- The steps of a job's start-up

  // Once the lane is open. `open_far` gives it a far transport later, if it has none.
  Status start(bool on_one_machine,
               std::function<Result<std::unique_ptr<Transport>>(bool on_one_machine)> open_far);
  void tie_own_job(const Channel& job);
  // Waits a moment for the lifelines.
  void settle();

  // ---- Other jobs

  // These two change the lane's card. The first lets sentinels on other nodes call this one, and the second
  // lets their lanes connect too.
  Status listen_on_network();
  Status reach_other_nodes();

  // A process stays connected with another job while it has a hold on it.
  using Holds = std::vector<std::shared_ptr<void>>;
  // For a group whose members have been introduced.
  Holds tie_other_jobs(const Group& group);
  Holds hold(const Group& group) const;
  // After a group has disconnected: its jobs on which there is no hold owe this process nothing more.
  void part_from(const Group& group);

  // ---- The end

  bool is_tied_to_other_jobs() const { return sentinel_->is_tied_to_running_job(); }
  // After the barrier of leave_job(). Waits until this job and those that it is connected with have finalized
  // or died.
  void see_out(const Job& job, Farewell farewell, const std::function<void()>& meet_again);

 private:
  void tick() override;
  void take_in(const Notice& notice);
  void tie(Peer peer, Sentinel::Standing standing);
  Peer next_in_ring() const;
  void mend_ring();
  void judge_the_unreachable();
  void suspect_connected_nodes();
  void keep_time_limit();
  Report make_report() const;
  void wait_for_the_living(const Job& job);
  void drop_parted_peers();

  Lane& lane_;
  Bootstrap& bootstrap_;
  const Settings& settings_;
  bool is_confined_ = false;  // to this machine, as pretend nodes are
  std::function<Result<std::unique_ptr<Transport>>(bool)> open_far_;
  std::shared_ptr<Sentinel> sentinel_;

  Channel job_;
  int ring_distance_ = 1;        // to the next rank that may live
  bool is_ring_broken_ = false;  // that one has not taken a lifeline
  std::map<JobId, std::weak_ptr<void>> holds_;
  std::set<JobId> parted_;
  std::map<Peer, std::string> unreachable_;  // with the cause
  Time greetings_due_ = kNever;
  std::set<NodeKey> suspects_;
  Time next_suspicion_ = kNever;  // never, until a node has fallen silent
  bool has_timed_out_ = false;
  bool has_warned_ = false;
};

}  // namespace weft::watch
