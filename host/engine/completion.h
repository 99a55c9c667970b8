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

  // A hint for transports: whoever starts an operation on this completion makes progress until it is done.
  void mark_attended() { attended_ = true; }
  bool attended() const { return attended_; }

  // Readies a completion that is done for another operation.
  void rearm() { done_ = false; }

 protected:
  // With the status of its last operation, or with success if it has had none.
  void complete_as_before() { done_ = true; }

 private:
  Status status_;
  bool done_ = false;
  bool attended_ = false;
};

}  // namespace weft
