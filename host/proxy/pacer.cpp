#include "host/proxy/pacer.h"

namespace weft::proxy {
namespace {

using namespace std::chrono_literals;

// A spinning thread that makes no look for this long has lost its CPU to another. It then does better to
// sleep: it takes no time from the other, and gets the CPU back at once when it wakes.
constexpr auto kShortestTimeSlice = 600us;
constexpr auto kCrowdedTime = 100ms;

}  // namespace

void Pacer::pace(Clock::time_point now, bool found_work, bool must_look) {
  if (limit_ == 0ns && now - last_look_ > kShortestTimeSlice) {
    crowded_until_ = now + kCrowdedTime;
  }
  last_look_ = now;
  if (found_work) {
    spin_until_ = now + spin_time_;
  }
  const bool spins = now < spin_until_ && now >= crowded_until_ && !lane_.idler().is_crowded();
  const std::chrono::nanoseconds limit = !must_look ? Lane::kNoSleepLimit : spins ? 0ns : longest_sleep_;
  if (limit != limit_) {
    limit_ = limit;
    lane_.limit_sleep(Lane::Poller::kProxy, limit);
  }
}

}  // namespace weft::proxy
