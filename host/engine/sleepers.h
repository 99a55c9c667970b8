// Of the threads that sleep in one lane, only the first listens to the transports. Any thread may finish
// what another waits for, so each sleeper also has an alarm of its own.

#pragma once

#include <chrono>
#include <span>

#include "host/base/intrusive_list.h"
#include "host/engine/lane_lock.h"
#include "host/engine/request.h"

namespace weft {

// Used under the lane's lock.
class Sleepers {
 public:
  static constexpr std::size_t kMostDescriptors = 3;

  bool empty() const { return sleepers_.empty(); }
  bool has_listener() const { return has_listener_; }

  // Lets go of the lock until the limit, the alarm, or an event on one of the descriptors. Whoever
  // gives descriptors is the listener.
  void sleep(LaneLock& lock, const Awaited& awaited, std::span<const int> descriptors,
             std::chrono::nanoseconds limit);

  // Wakes those whose wait may be over.
  void wake_the_served();
  void wake_all();
  // For a thread that stops making progress: also sees to it that some sleeper listens.
  void hand_over();

 private:
  struct Sleeper;

  static void wake(Sleeper& sleeper);

  IntrusiveList<ListNode> sleepers_;
  bool has_listener_ = false;
};

}  // namespace weft
