// The service thread makes progress while the program does not, and otherwise keeps out of its way:
//
//   stand by: looks at a counter every few milliseconds, and takes no lock
//      |  the program has made no progress since the last look             ^  it makes progress again
//      v                                                                   |
//   serve: polls, and sleeps on the doorbell in between  -------------------

#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "host/base/status.h"

namespace weft {

class Lane;

class ServiceThread {
 public:
  // The caller holds the lane's lock, which is enabled.
  static Result<std::unique_ptr<ServiceThread>> start(Lane& lane);
  ServiceThread(const ServiceThread&) = delete;
  ServiceThread& operator=(const ServiceThread&) = delete;

  // Before destruction. Waits for the thread, and lets go of the lane's lock meanwhile.
  void stop();
  // It looks at least this often while it stands by.
  void limit_pause(std::chrono::nanoseconds limit);
  bool is_current() const { return id_ == std::this_thread::get_id(); }
  // Under the lane's lock.
  bool is_serving() const { return is_serving_; }

 private:
  explicit ServiceThread(Lane& lane) : lane_(lane) {}

  void run();
  // False if the thread is to end.
  bool stand_by();
  void serve();

  Lane& lane_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;  // written under both this mutex and the lane's lock
  std::chrono::nanoseconds pause_limit_ = std::chrono::nanoseconds::max();  // under this mutex
  bool is_serving_ = false;
  std::thread thread_;
  std::thread::id id_;
};

}  // namespace weft
