#include "host/engine/idler.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "host/base/system.h"

namespace weft {

using namespace std::chrono_literals;

namespace {

// Since this thread last asked.
bool was_switched_out() {
  thread_local long context_switches = 0;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(context_switches, usage.ru_nivcsw) != usage.ru_nivcsw;
}

}  // namespace

Idler::Idler() : time_before_sleep_(2ms) {
  // Under a quota, an idle CPU is not free: polling spends the time that working ranks need.
  const std::optional<double> quota = cpu_quota();
  if (quota && *quota < static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN))) {
    time_before_sleep_ = 100us;
  }
}

void Idler::expect_ranks(int ranks_on_this_machine) {
  oversubscribed_ = ranks_on_this_machine > sysconf(_SC_NPROCESSORS_ONLN);
}

bool Idler::try_yield_untimed(Spell& spell, LaneLock& lock) {
  constexpr std::uint32_t kTurnsPerTimedYield = 8;

  const bool takes_turns = oversubscribed_ && crowded_yields_ != 0;
  // The spell counts too, since another thread could get all the timed turns.
  const bool has_lasted =
      spell.first_yield != Clock::time_point{} || spell.untimed_yields == kTurnsPerTimedYield;
  if (!takes_turns || has_lasted || ++turns_ % kTurnsPerTimedYield == 0) {
    return false;
  }
  ++spell.untimed_yields;
  const LaneLock::Pause pause(lock);
  sched_yield();
  return true;
}

std::chrono::nanoseconds Idler::yield(Spell& spell, LaneLock& lock) {
  constexpr std::uint32_t kQuickYieldsToRecover = 16;
  constexpr std::uint32_t kSpinsOfAnAnswer = 96;
  constexpr auto kFastestSwitch = 800ns;
  constexpr auto kShortestTimeSlice = 600us;
  constexpr int kPauseInTimeSlices = 16;

  const Clock::time_point start = Clock::now();
  if (spell.first_yield == Clock::time_point{}) {
    spell.first_yield = start;
  }
  const std::chrono::nanoseconds idle_time = start - spell.first_yield;
  if (idle_time > time_before_sleep_ || start < no_yields_until_) {
    return sleep_limit(idle_time);
  }

  std::chrono::nanoseconds away{};
  {
    const LaneLock::Pause pause(lock);
    sched_yield();
    away = Clock::now() - start;
  }
  if (away < kFastestSwitch || !(oversubscribed_ || was_switched_out())) {
    crowded_yields_ -= crowded_yields_ == 0 ? 0 : 1;
  } else if (away < kShortestTimeSlice || oversubscribed_) {
    crowded_yields_ = kQuickYieldsToRecover;
  } else {
    crowded_yields_ = 0;
    no_yields_until_ = start + std::min<std::chrono::nanoseconds>(away * kPauseInTimeSlices, 100ms);
  }
  // Threads that share this CPU may still be waiting for a peer that has its own, and whose answer is on its
  // way.
  const std::uint32_t crowded_limit = lock.is_enabled() && !oversubscribed_ ? kSpinsOfAnAnswer : 0;
  spin_limit_ = crowded_yields_ == 0 ? kSpinLimit : crowded_limit;
  return 0ns;
}

// Some events ring no doorbell. This limit makes us late for them by an eighth at most.
std::chrono::nanoseconds Idler::sleep_limit(std::chrono::nanoseconds idle_time) {
  return std::clamp<std::chrono::nanoseconds>(idle_time / 8, 50us, 100ms);
}

}  // namespace weft
