#pragma once

#include <algorithm>
#include <chrono>

namespace weft {

using Time = std::chrono::steady_clock::time_point;

constexpr Time kNever = Time::max();

inline Time time_now() {
  return std::chrono::steady_clock::now();
}

// For a limit of the user's, in which 0 means never.
inline Time deadline_after(std::chrono::seconds limit) {
  return limit.count() == 0 ? kNever : time_now() + limit;
}

// The timeout argument of poll(). A wait of more than an hour takes several calls.
inline int milliseconds_until(Time deadline) {
  if (deadline == kNever) {
    return -1;
  }
  const Time now = time_now();
  const Time end = std::clamp(deadline, now, now + std::chrono::hours(1));
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(end - now).count());
}

}  // namespace weft
