#pragma once

#include <pthread.h>

#include <cerrno>
#include <ctime>

namespace weft {

// pthread_mutex_lock for a robust mutex that processes share. An unlock wakes one sleeper, who is to wake the
// next. If that one is killed first, nobody does, so no sleep lasts long.
inline int lock_robustly(pthread_mutex_t& mutex) {
  constexpr long kSecondNanoseconds = 1'000'000'000;
  constexpr long kSleepNanoseconds = 20'000'000;

  int outcome = pthread_mutex_trylock(&mutex);
  while (outcome == EBUSY || outcome == ETIMEDOUT) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    const long nanoseconds = now.tv_nsec + kSleepNanoseconds;
    const timespec deadline{now.tv_sec + nanoseconds / kSecondNanoseconds, nanoseconds % kSecondNanoseconds};
    outcome = pthread_mutex_timedlock(&mutex, &deadline);
  }
  return outcome;
}

}  // namespace weft
