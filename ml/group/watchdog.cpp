#include "ml/group/watchdog.h"

#include "host/rma/waiting.h"

namespace weft::ml {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookInterval = 1ms;
// An idle rank's service thread answers within its longest sleep.
constexpr auto kRollCallTime = 300ms;
// For the alarm of the rank where a failure began.
constexpr auto kCauseTime = 1s;
// For the last messages to reach a peer that has stopped reading.
constexpr auto kPartingTime = 300ms;
// In an orderly end those may be the program's, so a slow peer gets longer.
constexpr auto kOrderlyPartingTime = 10s;

bool names_a_rank(Code code) {
  return code == Code::kPeerDied || code == Code::kPeerFinalized || code == Code::kMismatch ||
         code == Code::kAborted;
}

}  // namespace

Watchdog::Limit::Limit(Watchdog& watchdog, std::string_view what, Timeout timeout,
                       std::optional<Series> series)
    : what_(what), timeout_(timeout), series_(series) {
  if (timeout > 0ms) {
    watchdog.limits_.push_back(*this);
  }
}

Watchdog::Watchdog(Lane& lane, Timeout timeout, std::shared_ptr<const std::atomic<bool>> is_cancelled)
    : lane_(lane), timeout_(timeout), is_cancelled_(std::move(is_cancelled)), roll_call_(lane) {
  lane.set_handler(kAlarmHandler, *this);
  lane.tasks().push_back(*this);
}

// ---- The alarm

void Watchdog::raise_alarm(const Status& cause) {
  spread(names_a_rank(cause.code()) ? cause
                                    : cause.within(concat(lane_.peers().name(PeerTable::self()), " failed")));
}

void Watchdog::on_message(Peer /*source*/, const Message& message) {
  spread({read_as<Code>(message.header), std::string(text_of(message.payload))});
}

void Watchdog::spread(const Status& cause) {
  if (!failure_.ok()) {
    return;
  }
  failure_ = cause;
  severs_by_ = Clock::now() + kPartingTime;
  const Code code = cause.code();
  lane_.post_to_connected(
      {kAlarmHandler, bytes_of(code), bytes_of_text(cause.message().substr(0, kMinPayloadLimitBytes))});
  if (streams_ != nullptr) {
    // The streams go on, with wrong data, and the program may never make another call.
    report(concat("a group has failed in ", lane_.peers().name(PeerTable::self()), ": ", cause.message()));
  }
}

// A call is aborted when another rank's part of it has failed. That rank knows why.
void Watchdog::note_failed_call(const Status& outcome) {
  if (outcome.code() != Code::kAborted) {
    raise_alarm(outcome);
  } else if (symptom_.ok()) {
    symptom_ = Status(Code::kSystem, std::string(outcome.message()));
    symptom_stands_at_ = Clock::now() + kCauseTime;
  }
}

Status Watchdog::fail(const Status& cause) {
  lane_.progress();  // an alarm that has arrived knows better
  note_failed_call(cause);
  wait_for_severance();
  return failure_;
}

void Watchdog::wait_for_severance() {
  rma::await(lane_, "the last messages to leave", [&] { return !lane_.severance().ok(); });
}

bool Watchdog::leave(std::string_view parting, Lane::Ending ending) {
  const bool is_first = !std::exchange(has_left_, true);
  if (failure_.ok()) {
    // No alarm: the others may be finishing a call in which this rank has done its part.
    failure_ = error(Code::kMisuse, "this rank ", parting);
    ending_ = ending;
    severs_by_ = Clock::now() + (ending == Lane::Ending::kInOrder ? kOrderlyPartingTime : kPartingTime);
    lane_.say_goodbye(parting);
  }
  wait_for_severance();
  lane_.progress();  // for the tasks that have calls to end
  return is_first;
}

// ---- Looking

Status Watchdog::look_for_failure() {
  const LaneGuard guard(lane_);
  lane_.progress();
  look_at_streams();
  if (!symptom_.ok()) {
    rma::await(lane_, "the cause of a failure", [&] { return !failure_.ok(); });
  }
  return failure_;
}

bool Watchdog::advance() {
  const Clock::time_point now = Clock::now();
  if (failure_.ok() && now >= next_look_) {
    next_look_ = now + kLookInterval;
    look_at_streams();
    look_at_the_time(now);
    if (is_cancelled_ != nullptr && is_cancelled_->load()) {
      raise_alarm(
          error(Code::kAborted, lane_.peers().name(PeerTable::self()), " has aborted the group's set-up"));
    }
  }
  if (failure_.ok() || (now < severs_by_ && !lane_.is_flushed())) {
    return false;
  }
  unlink();
  lane_.sever(failure_, ending_);
  return true;
}

void Watchdog::look_at_streams() {
  if (const Status found = streams_ != nullptr ? streams_->take_any_failure() : Status(); !found.ok()) {
    note_failed_call(found);
  }
  if (!symptom_.ok() && Clock::now() >= symptom_stands_at_) {
    raise_alarm(symptom_);
  }
}

void Watchdog::look_at_the_time(Clock::time_point now) {
  const std::optional<Overdue> overdue = find_overdue(now);
  if (!overdue) {
    roll_call_ends_.reset();
    return;
  }
  if (overdue->series && !roll_call_ends_) {
    roll_call_ends_ = now + kRollCallTime;
    roll_call_.ask(members_);
  }
  if (overdue->series && now < *roll_call_ends_ && !roll_call_.have_all_answered()) {
    return;
  }
  raise_alarm(error(Code::kAborted, lane_.peers().name(PeerTable::self()), " timed out after ",
                    overdue->timeout.count(), " ms in ", overdue->what,
                    overdue->series ? roll_call_.findings(*overdue->series) : ""));
}

std::optional<Watchdog::Overdue> Watchdog::find_overdue(Clock::time_point now) {
  std::optional<Overdue> found;
  limits_.for_each([&](Limit& limit) {
    limit.first_seen_ = limit.first_seen_.value_or(now);
    if (!found && std::chrono::floor<Timeout>(now - *limit.first_seen_) >= limit.timeout_) {
      found = {std::string(limit.what_), limit.timeout_, limit.series_};
    }
  });
  // Nanoseconds cannot hold the longest that a program may ask for.
  const Timeout limit = std::min<Timeout>(timeout(), std::chrono::years(100));
  if (!found && streams_ != nullptr && limit > 0ms) {
    if (const std::optional<std::string> work = streams_->find_due(now - limit)) {
      found = {concat("a stream's ", *work), limit, Series::kOnStreams};
    }
  }
  return found;
}

}  // namespace weft::ml
