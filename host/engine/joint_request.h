#pragma once

#include <cstddef>

#include "host/engine/request.h"

namespace weft {

// One request for any number of operations. It is done while none is pending, with their first failure.
class JointRequest : public Request {
 public:
  JointRequest() { Request::complete({}); }

  // The completion of one more operation.
  Completion& add() {
    ++pending_;
    rearm();
    return *this;
  }
  std::size_t pending() const { return pending_; }

  void complete(Status status) override {
    if (!status.ok() && failure_.ok()) [[unlikely]] {
      failure_ = std::move(status);
    }
    if (--pending_ == 0) {
      Request::complete(failure_);
    }
  }
  // Forgets a failure that has been reported.
  void clear_failure() {
    failure_ = {};
    if (pending_ == 0) {
      Request::complete({});
    }
  }

 private:
  std::size_t pending_ = 0;
  Status failure_;
};

}  // namespace weft
