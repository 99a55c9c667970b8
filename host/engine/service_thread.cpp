#include "host/engine/service_thread.h"

#include <algorithm>

#include "host/base/thread.h"
#include "host/engine/lane.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::nanoseconds kFirstLook = 500us;
constexpr std::chrono::nanoseconds kSlowestLook = 8ms;
// An origin's next request often follows at once. Polling longer would take the program's CPU.
constexpr std::chrono::nanoseconds kPollingTime = 30us;

// Lasts until another thread makes progress.
class Shift final : public Awaited {
 public:
  Shift(const Lane& lane, const bool& stopping) : lane_(lane), stopping_(stopping) { note_own_progress(); }

  std::string describe() const override { return "work for the service thread"; }
  bool may_be_over() const override { return stopping_ || lane_.progress_count() != progress_count_; }
  void note_own_progress() { progress_count_ = lane_.progress_count(); }

 private:
  const Lane& lane_;
  const bool& stopping_;
  std::uint32_t progress_count_ = 0;
};

}  // namespace

Result<std::unique_ptr<ServiceThread>> ServiceThread::start(Lane& lane) {
  std::unique_ptr<ServiceThread> service(new ServiceThread(lane));
  Result<std::thread> thread = start_thread("weft service", [self = service.get()] { self->run(); });
  WEFT_TRY(thread.status());
  service->thread_ = std::move(*thread);
  service->id_ = service->thread_.get_id();
  return service;
}

void ServiceThread::stop() {
  const LaneGuard guard(lane_);
  {
    const std::lock_guard<std::mutex> held(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  lane_.sleepers_.wake_the_served();
  const LaneLock::Pause pause(lane_.lock());
  thread_.join();
}

void ServiceThread::limit_pause(std::chrono::nanoseconds limit) {
  const std::lock_guard<std::mutex> held(mutex_);
  pause_limit_ = std::max(limit, kPollingTime);  // a shorter look would miss a program that polls
  if (limit != Lane::kNoSleepLimit) {
    changed_.notify_one();
  }
}

void ServiceThread::run() {
  while (stand_by()) {
    serve();
  }
}

bool ServiceThread::stand_by() {
  std::unique_lock<std::mutex> held(mutex_);
  for (std::chrono::nanoseconds pause = kFirstLook;; pause = std::min(2 * pause, kSlowestLook)) {
    const std::uint32_t progress_count = lane_.progress_count();
    const std::chrono::nanoseconds limit = pause_limit_;
    changed_.wait_for(held, std::min(pause, limit), [&] { return stopping_ || pause_limit_ < limit; });
    if (stopping_) {
      return false;
    }
    if (lane_.progress_count() == progress_count) {
      return true;
    }
  }
}

// It never yields: beside a thread that computes, a yield costs a time slice and a doorbell does not.
void ServiceThread::serve() {
  const LaneGuard guard(lane_);
  Shift shift(lane_, stopping_);
  const auto progress = [&] {
    const bool happened = lane_.progress();
    shift.note_own_progress();
    return happened;
  };
  Clock::time_point last_event = Clock::now() - kPollingTime;
  is_serving_ = true;
  while (!shift.may_be_over()) {
    if (progress()) {
      last_event = Clock::now();
    } else if (const std::chrono::nanoseconds idle_time = Clock::now() - last_event;
               idle_time > kPollingTime && lane_.sleep_limit_ != 0ns &&
               lane_.sleep(shift, Idler::sleep_limit(idle_time), progress)) {
      continue;
    }
    lane_.share();
  }
  is_serving_ = false;
}

}  // namespace weft
