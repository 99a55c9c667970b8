// Collectives that report to an event.

#pragma once

#include "coll/schedule/schedule_run.h"
#include "runtime/api/collective_arguments.h"

namespace weft::detail {

// One rank's part. It keeps itself alive while it runs.
class Execution final : public coll::ScheduleRun, public std::enable_shared_from_this<Execution> {
 public:
  // It counts as the team's collective call.
  Execution(coll::Team& team, CheckedCollective checked, coll::Team::Repetition repetition)
      : ScheduleRun(team.resources().messenger), checked_(std::move(checked)) {
    team.enter(*this, checked_.call, repetition);
  }

  const CheckedCollective& checked() const { return checked_; }

  void start_for(Completion& ended) {
    ended_ = &ended;
    self_ = shared_from_this();
    start();
  }

  void complete(Status status) override {
    const std::shared_ptr<Execution> kept = std::move(self_);
    ScheduleRun::complete(status);
    ended_->complete(std::move(status));
  }

 private:
  CheckedCollective checked_;
  Completion* ended_ = nullptr;
  std::shared_ptr<Execution> self_;
};

class PersistentState {
 public:
  std::shared_ptr<Door> door;
  std::vector<std::shared_ptr<Execution>> executions;  // several, for all of a process's images
};

inline void start_once(const Call& call, coll::Team& team, CheckedCollective checked, Event& event) {
  const auto execution = std::make_shared<Execution>(team, std::move(checked), coll::Team::Repetition::kOnce);
  execution->start_for(call.add_to(event));
}

inline std::shared_ptr<Execution> plan_persistent(coll::Team& team, CheckedCollective checked) {
  return std::make_shared<Execution>(team, std::move(checked), coll::Team::Repetition::kPersistent);
}

}  // namespace weft::detail
