#pragma once

#include <chrono>

#include "host/engine/lane.h"
#include "host/settings/settings.h"

namespace weft::proxy {

// A kernel rings no doorbell, so the proxy has to look. This decides how long the lane's threads may sleep
// between looks: not at all for a while after work, and then as the lane backs off, up to a limit.
class Pacer {
 public:
  using Clock = std::chrono::steady_clock;

  Pacer(Lane& lane, const Settings& settings)
      : lane_(lane), spin_time_(settings.gpu_proxy_spin_us), longest_sleep_(settings.gpu_proxy_poll_us) {}

  // After each look. `must_look` is false if a doorbell will ring for all work.
  void pace(Clock::time_point now, bool found_work, bool must_look);

 private:
  Lane& lane_;
  std::chrono::microseconds spin_time_;
  std::chrono::microseconds longest_sleep_;
  std::chrono::nanoseconds limit_ = Lane::kNoSleepLimit;
  Clock::time_point last_look_{};
  Clock::time_point spin_until_{};
  Clock::time_point crowded_until_{};
};

}  // namespace weft::proxy
