#include "ml/group/host_collectives.h"

#include "ml/group/agreement.h"
#include "ml/group/host_scaling.h"
#include "ml/group/lowering.h"

namespace weft::ml {

struct HostCollectives::Job final : Pending {
  Job(HostCollectives& its_owner, std::vector<Call> its_calls, Timeout its_timeout, OnDone callback)
      : owner(its_owner), calls(std::move(its_calls)), timeout(its_timeout), on_done(std::move(callback)) {}

  void attend(Timeout /*timeout*/) override { owner.attend(*this); }

  HostCollectives& owner;
  std::vector<Call> calls;
  Timeout timeout;
  OnDone on_done;
  bool has_thread = false;
};

// ---- Turns

Status HostCollectives::run(std::span<const Call> calls, Timeout timeout) {
  Held held(mutex_);
  Status outcome;
  if (!is_running_ && queue_.empty()) {
    is_running_ = true;
    held.unlock();
    outcome = execute(calls, timeout);
    pass_on();
    return outcome;
  }
  const auto job = std::make_shared<Job>(*this, std::vector(calls.begin(), calls.end()), timeout,
                                         [&](const Status& status, int /*sender*/) { outcome = status; });
  job->has_thread = true;
  queue_.push_back(job);
  changed_.wait(held, [&] { return !is_running_ && queue_.front() == job; });
  run_first(held);
  return outcome;
}

std::shared_ptr<Pending> HostCollectives::start(std::vector<Call> calls, Timeout timeout, OnDone on_done) {
  auto job = std::make_shared<Job>(*this, std::move(calls), timeout, std::move(on_done));
  Held held(mutex_);
  const bool is_next = !is_running_ && queue_.empty();
  queue_.push_back(job);
  held.unlock();
  if (is_next) {
    helpers_.post([this] { help(); });
  }
  return job;
}

void HostCollectives::attend(Job& job) {
  Held held(mutex_);
  if (!std::exchange(job.has_thread, true)) {
    changed_.wait(held, [&] { return !is_running_ && queue_.front().get() == &job; });
    run_first(held);
  }
}

void HostCollectives::help() {
  Held held(mutex_);
  if (!is_running_ && !queue_.empty() && !std::exchange(queue_.front()->has_thread, true)) {
    run_first(held);
  }
}

void HostCollectives::run_first(Held& held) {
  const std::shared_ptr<Job> job = std::move(queue_.front());
  queue_.pop_front();
  is_running_ = true;
  held.unlock();
  const Status outcome = execute(job->calls, job->timeout);
  pass_on();  // first, as the callback may wait for the next
  std::exchange(job->on_done, nullptr)(outcome, 0);
}

void HostCollectives::pass_on() {
  Held held(mutex_);
  is_running_ = false;
  const bool needs_help = !queue_.empty() && !queue_.front()->has_thread;
  held.unlock();
  if (needs_help) {
    helpers_.post([this] { help(); });
  } else {
    changed_.notify_all();
  }
}

bool HostCollectives::is_idle() const {
  const Held held(mutex_);
  return !is_running_ && queue_.empty();
}

void HostCollectives::wait_for_all() {
  Held held(mutex_);
  changed_.wait(held, [&] { return !is_running_ && queue_.empty(); });
}

// ---- Calls

Status HostCollectives::execute(std::span<const Call> calls, Timeout timeout) {
  Lane& lane = team_.resources().messenger.lane();
  const LaneGuard guard(lane);
  lane.progress();  // or a late rank could finish a barrier that the others have given up
  for (const Call& call : calls) {
    WEFT_TRY(execute(call, timeout));
  }
  return {};
}

Status HostCollectives::execute(const Call& call, Timeout timeout) {
  Status outcome = watchdog_.failure();
  if (outcome.ok()) {
    watchdog_.count_call(Watchdog::Series::kOnHost);
    const Watchdog::Limit limit(watchdog_, call.description, timeout, Watchdog::Series::kOnHost);
    Result<std::optional<std::string>> disagreement = find_disagreement(team_, call);
    if (disagreement.ok() && *disagreement) {
      return {Code::kMismatch, std::move(**disagreement)};
    }
    outcome = disagreement.ok() && moves_data(call) ? move_data(call) : disagreement.status();
  }
  return outcome.ok() ? outcome : watchdog_.fail(outcome).within(call.description);
}

Status HostCollectives::move_data(const Call& call) try {
  Memory input = call.input;
  std::unique_ptr<std::byte[]> scaled;
  if (call.factor) {
    if (scales_in_output(call)) {
      input = call.output;
    } else {
      scaled = std::make_unique_for_overwrite<std::byte[]>(input.size());
      input = {scaled.get(), input.size()};
    }
    WEFT_TRY(scale_on_host(input, call.input, call.combination, *call.factor));
  }
  Lowered lowered(call, input);
  if (coll::has_root(lowered.collective.kind)) {
    // Or a rank that is done early could exit without a goodbye, and fail those that still wait for others.
    lowered.collective.exit = coll::Sync::kAll;
  }
  return team_.run(lowered.collective);
} catch (const std::bad_alloc&) {
  return error(Code::kOutOfResources, "there is not enough memory");
}

}  // namespace weft::ml
