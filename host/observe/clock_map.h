#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

namespace weft {

// What round trips tell about another clock. The fastest trip each way is taken to last equally long, as in
// NTP. Times count from each clock's own epoch.
class ClockProbe {
 public:
  using Time = std::chrono::nanoseconds;

  void add_round_trip(Time sent, Time theirs, Time received) {
    outward_ = std::min(outward_, theirs - sent);
    back_ = std::min(back_, received - theirs);
    their_time_ = theirs;
  }

  Time their_time() const { return their_time_; }
  // How far their clock is ahead.
  Time offset() const { return (outward_ - back_) / 2; }
  // The most by which offset() is wrong.
  Time uncertainty() const { return (outward_ + back_) / 2; }

 private:
  Time outward_ = Time::max();
  Time back_ = Time::max();
  Time their_time_{};
};

// Turns the readings of one clock into the time since the trace began.
struct ClockMap {
  using Time = std::chrono::nanoseconds;

  Time origin{};     // the reading at which the trace began
  Time anchor{};     // a reading at which `origin` is right
  double drift = 0;  // what the clock gains in each unit of time
  Time uncertainty{};

  // `start` is when the trace began, by the clock that did the probing.
  static ClockMap between(Time start, const ClockProbe& first, const ClockProbe& last) {
    const auto gained = static_cast<double>((last.offset() - first.offset()).count());
    const auto elapsed = static_cast<double>((last.their_time() - first.their_time()).count());
    return {.origin = start + first.offset(),
            .anchor = first.their_time(),
            .drift = elapsed > 0 ? gained / elapsed : 0,
            .uncertainty = std::max(first.uncertainty(), last.uncertainty())};
  }

  Time operator()(Time reading) const {
    return reading - origin - Time(std::llround(drift * static_cast<double>((reading - anchor).count())));
  }
};

}  // namespace weft
