// Any call of the driver may wait for the program's kernels, which may be waiting for the proxy, which needs
// the lane's lock. So the calls that allocate, load and free are made by other threads.

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "device/context.h"
#include "host/engine/lane.h"

namespace weft::device::endpoint {

// Runs `work` in the context, and makes progress until it has ended.
Status run_aside(Lane& lane, const Context& context, FunctionRef<Status()> work);

// Runs the work of teardowns in order. Calls are made under the lane's lock.
class Reaper {
 public:
  Reaper() = default;
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;
  // Waits for all work.
  ~Reaper();

  Status start();
  // Waits for `work`, as the program may reset its device next, unless it is held up. `afterwards` runs in
  // this call or in a later one.
  void run(std::function<void()> work, std::function<void()> afterwards);
  void run_what_is_due();

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  std::size_t unfinished_ = 0;
  bool is_held_up_ = false;  // until it has caught up
  bool is_stopping_ = false;
  std::thread thread_;

  std::deque<std::function<void()>> sequels_;  // the last `unfinished_` of them are not due
};

}  // namespace weft::device::endpoint
