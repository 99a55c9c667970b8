// Ends a group for all its ranks. Whoever meets a failure raises the alarm:
//
//   a rank:         sends the cause to its connected peers, gives that a moment to leave, severs its lane
//   each of those:  does the same, with the same cause
//
// The start-up has connected all ranks to each other through a few steps, so the alarm reaches all that live.

#pragma once

#include <atomic>

#include "host/stream/scheduler.h"
#include "ml/group/call.h"
#include "ml/group/roll_call.h"

namespace weft::ml {

// Unless a call says otherwise, its caller holds the lane's lock.
class Watchdog final : private Task, private Handler {
 public:
  using Clock = std::chrono::steady_clock;
  using Series = RollCall::Series;

  // Fails the group if it outlives its timeout. A collective has a series.
  class Limit : public ListNode {
   public:
    Limit(Watchdog& watchdog, std::string_view what, Timeout timeout,
          std::optional<Series> series = std::nullopt);

   private:
    friend class Watchdog;

    std::string_view what_;
    Timeout timeout_;
    std::optional<Series> series_;
    std::optional<Clock::time_point> first_seen_;  // so a call that does not wait reads no clock
  };

  Watchdog(Lane& lane, Timeout timeout, std::shared_ptr<const std::atomic<bool>> is_cancelled);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  void set_members(std::vector<Peer> members) { members_ = std::move(members); }
  void watch(stream::Scheduler& streams) { streams_ = &streams; }
  void count_call(Series series) { roll_call_.count_call(series); }
  // For work on streams. These two need no lock.
  Timeout timeout() const { return timeout_.load(); }
  void set_timeout(Timeout timeout) { timeout_ = timeout; }

  // Why the group is of no more use.
  const Status& failure() const { return failure_; }
  // The same, after a look at what has arrived. It takes the lock itself.
  Status look_for_failure();
  // Fails the group, unless it has failed. A handler may call it.
  void raise_alarm(const Status& cause);
  // The same, for a caller that may wait until the lane is severed. Gives the group's failure.
  Status fail(const Status& cause);

  // Says goodbye and severs the lane, in bounded time. False if it had been called before.
  bool leave(std::string_view parting, Lane::Ending ending);
  bool has_left() const { return has_left_; }

 private:
  struct Overdue {
    std::string what;
    Timeout timeout;
    std::optional<Series> series;
  };

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes /*header*/, const Offer& offer) override { lane_.decline(source, offer); }
  bool advance() override;

  void spread(const Status& cause);
  void note_failed_call(const Status& outcome);
  void wait_for_severance();
  void look_at_streams();
  void look_at_the_time(Clock::time_point now);
  std::optional<Overdue> find_overdue(Clock::time_point now);

  Lane& lane_;
  std::atomic<Timeout> timeout_;
  std::shared_ptr<const std::atomic<bool>> is_cancelled_;
  RollCall roll_call_;
  std::vector<Peer> members_;
  stream::Scheduler* streams_ = nullptr;
  IntrusiveList<Limit> limits_;

  Clock::time_point next_look_;
  std::optional<Clock::time_point> roll_call_ends_;
  Status symptom_;  // becomes the failure, unless its cause arrives in time
  Clock::time_point symptom_stands_at_;
  Status failure_;
  Clock::time_point severs_by_;
  Lane::Ending ending_ = Lane::Ending::kCutShort;
  bool has_left_ = false;
};

}  // namespace weft::ml
