#include "host/rma/robust_mutex.h"

#include <cerrno>

#include "host/base/cpu.h"
#include "host/base/robust_lock.h"

namespace weft::rma {

RobustMutex::RobustMutex() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  if (pthread_mutex_init(&mutex_, &attributes) != 0) {
    // Emulators lack robust mutexes.
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_STALLED);
    pthread_mutex_init(&mutex_, &attributes);
  }
  pthread_mutexattr_destroy(&attributes);
}

// A holder that runs is done within nanoseconds. Only one that has lost its CPU is worth sleeping for.
void RobustMutex::contend(int outcome) {
  constexpr int kMostPauses = 128;

  for (int pauses = 1; outcome == EBUSY && pauses <= kMostPauses; pauses *= 2) {
    for (int pause = 0; pause < pauses; ++pause) {
      relax_cpu();
    }
    outcome = pthread_mutex_trylock(&mutex_);
  }
  if (outcome == EBUSY) {
    outcome = lock_robustly(mutex_);
  }
  if (outcome == EOWNERDEAD) {
    pthread_mutex_consistent(&mutex_);
  }
}

}  // namespace weft::rma
