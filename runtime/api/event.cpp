#include "weft/event.h"

#include <utility>

#include "host/engine/joint_request.h"
#include "runtime/api/call.h"

namespace weft {
namespace detail {

// Its event owns it, or else its last operation does.
class EventState final : public JointRequest {
 public:
  explicit EventState(std::shared_ptr<Door> door) : door_(std::move(door)) {}

  const std::shared_ptr<Door>& door() const { return door_; }

  std::string describe() const override { return concat("an event with ", pending(), " operations"); }

  void complete(Status status) override {
    JointRequest::complete(std::move(status));
    if (!door_ && done()) [[unlikely]] {
      delete this;
    }
  }

  Status take_outcome() {
    Status outcome = status();
    clear_failure();
    return outcome;
  }

  void disown() {
    const std::shared_ptr<Door> door = door_;
    const LaneGuard guard(door->instance->lane());
    door_.reset();
    if (done()) {
      delete this;
    }
  }

 private:
  std::shared_ptr<Door> door_;  // null once the event is gone
};

JointRequest& Call::state_of(Event& event) const {
  if (event.state_ == nullptr) {
    event.state_ = new EventState(door_);
  }
  return *event.state_;
}

}  // namespace detail

Event::Event(Event&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}

Event& Event::operator=(Event&& other) noexcept {
  Event taken(std::move(other));
  std::swap(state_, taken.state_);
  return *this;
}

Event::~Event() {
  if (state_ != nullptr) {
    state_->disown();
  }
}

std::size_t Event::pending() const {
  if (state_ == nullptr) {
    return 0;
  }
  const LaneGuard guard(state_->door()->instance->lane());
  return state_->pending();
}

bool Event::test() {
  if (state_ == nullptr) {
    return true;
  }
  const detail::Call call(state_->door(), "Event::test", detail::Call::Kind::kPoll);
  call.check_may_block();
  call.lane().progress_politely();
  if (!state_->done()) {
    return false;
  }
  call.check(state_->take_outcome());
  return true;
}

void Event::wait() {
  if (state_ == nullptr) {
    return;
  }
  const detail::Call call(state_->door(), "Event::wait");
  call.check_may_block();
  call.check(call.lane().wait_until(*state_, [&] { return state_->done(); }));
  call.check(state_->take_outcome());
}

}  // namespace weft
