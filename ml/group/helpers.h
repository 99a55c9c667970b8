#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace weft::ml {

// Threads for collectives in the background, and for the program's callbacks. A callback may wait for a later
// job, so a job never waits for a thread: there is one more whenever all are busy.
class Helpers {
 public:
  Helpers() = default;
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;
  // They are idle.
  ~Helpers();

  void post(std::function<void()> job);
  bool are_idle() const;

 private:
  void find_a_thread();
  void serve();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  std::size_t busy_ = 0;
  bool is_stopping_ = false;
};

}  // namespace weft::ml
