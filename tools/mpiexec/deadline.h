#pragma once

#include <algorithm>
#include <chrono>

namespace weft::launcher {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

constexpr Time kNever = Time::max();

// The timeout argument of poll().
inline int milliseconds_until(Time deadline) {
  if (deadline == kNever) {
    return -1;
  }
  const Time now = Clock::now();
  return static_cast<int>(
      std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline, now) - now).count());
}

}  // namespace weft::launcher
