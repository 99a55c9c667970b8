#include "host/engine/idler.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "host/base/system.h"

namespace weft {

using namespace std::chrono_literals;

Idler::Idler() : time_before_sleep_(2ms) {
  // Under a quota, an idle CPU is not free: polling spends the time that working ranks need.
  const std::optional<double> quota = cpu_quota();
  if (quota && *quota < static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN))) {
    time_before_sleep_ = 100us;
  }
}

std::chrono::nanoseconds Idler::yield(Spell& spell) {
  constexpr std::uint32_t kQuickYieldsToRecover = 16;
  constexpr auto kFastestSwitch = 800ns;

  const Clock::time_point start = Clock::now();
  if (spell.first_yield == Clock::time_point{}) {
    spell.first_yield = start;
  }
  const std::chrono::nanoseconds idle_time = start - spell.first_yield;
  if (idle_time > time_before_sleep_) {
    // Some events ring no doorbell. This limit makes us late for them by an eighth at most.
    return std::clamp<std::chrono::nanoseconds>(idle_time / 8, 50us, 100ms);
  }

  sched_yield();
  if (Clock::now() - start > kFastestSwitch && was_switched_out()) {
    crowded_yields_ = kQuickYieldsToRecover;
  } else if (crowded_yields_ != 0) {
    --crowded_yields_;
  }
  return 0ns;
}

bool Idler::was_switched_out() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(context_switches_, usage.ru_nivcsw) != usage.ru_nivcsw;
}

}  // namespace weft
