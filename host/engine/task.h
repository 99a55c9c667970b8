#pragma once

#include "host/base/intrusive_list.h"

namespace weft {

// Work that every progress call advances, for as long as it is in the lane's list. It ends by unlinking
// itself.
class Task : public ListNode {
 public:
  virtual ~Task() = default;

  // Never blocks. True if anything happened.
  virtual bool advance() = 0;

 protected:
  void stay_in(IntrusiveList<Task>& tasks) {
    if (!linked()) {
      tasks.push_back(*this);
    }
  }
};

// Work that is too dear for every progress call. It runs inside progress: some tens of times a second, and
// after each sleep.
class Ticker : public ListNode {
 public:
  virtual ~Ticker() = default;

  virtual void tick() = 0;
};

using TaskList = IntrusiveList<Task>;

}  // namespace weft
