#include <algorithm>

#include "host/engine/lane.h"
#include "host/engine/service_thread.h"

namespace weft {

void Lane::need_service_thread() {
  if (service_ || !service_allowed_) {
    return;
  }
  lock_.enable();
  const LaneGuard guard(*this);
  Result<std::unique_ptr<ServiceThread>> started = ServiceThread::start(*this);
  if (started.ok()) {
    service_ = std::move(*started);
  } else {
    service_allowed_ = false;
    report(concat(started.status().message(), "; operations will advance only inside Weft's calls"));
  }
}

void Lane::limit_sleep(Poller poller, std::chrono::nanoseconds limit) {
  sleep_limits_[static_cast<std::size_t>(poller)] = limit;
  const std::chrono::nanoseconds least = *std::min_element(sleep_limits_.begin(), sleep_limits_.end());
  if (least < std::exchange(sleep_limit_, least)) {
    sleepers_.wake_all();
  }
  if (service_) {
    service_->limit_pause(least);
  }
}

void Lane::stop_service_thread() {
  service_allowed_ = false;
  if (service_) {
    service_->stop();
    service_.reset();
  }
}

bool Lane::on_service_thread() const {
  return service_ && service_->is_current();
}

void Lane::share_with_threads() {
  if (lock_.is_wanted()) {
    lock_.step_aside();
  }
}

void Lane::unlock() {
  if (!sleepers_.empty()) {
    sleepers_.hand_over();
  }
  lock_.give_up();
}

}  // namespace weft
