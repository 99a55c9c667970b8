#pragma once

#include <utility>

#include "host/base/status.h"

namespace weft {

// The outcome of an operation that ends later. It must stay in place until it is done.
class Completion {
 public:
  Completion() = default;
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  virtual ~Completion() = default;

  bool done() const { return done_; }
  const Status& status() const { return status_; }

  // Called once for each operation, by whoever carries it out, perhaps before the call that started it
  // returns.
  virtual void complete(Status status) {
    status_ = std::move(status);
    done_ = true;
  }

  // The same for a success, without what an override would add. It holds no failure of an earlier operation.
  void succeed_plainly() { done_ = true; }
  void forget_failure() { status_ = {}; }

  // A hint for transports: whoever starts an operation on this completion makes progress until it is done.
  void mark_attended() { attended_ = true; }
  bool attended() const { return attended_; }
  // The opposite hint: whoever starts it has other work, and may look at it seldom.
  void mark_left_alone(bool is_left_alone) { left_alone_ = is_left_alone; }
  bool left_alone() const { return left_alone_; }

  // Readies a completion that is done for another operation.
  void rearm() { done_ = false; }

 private:
  Status status_;
  bool done_ = false;
  bool attended_ = false;
  bool left_alone_ = false;
};

}  // namespace weft
