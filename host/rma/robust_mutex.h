#pragma once

#include <pthread.h>

namespace weft::rma {

// A mutex in memory that processes share, for short stretches that never wait. If its holder dies, the kernel
// passes it on.
class RobustMutex {
 public:
  RobustMutex();
  RobustMutex(const RobustMutex&) = delete;
  RobustMutex& operator=(const RobustMutex&) = delete;

  void lock() {
    if (const int outcome = pthread_mutex_trylock(&mutex_); outcome != 0) [[unlikely]] {
      contend(outcome);
    }
  }
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  void contend(int outcome);

  pthread_mutex_t mutex_{};
};

}  // namespace weft::rma
