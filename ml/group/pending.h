#pragma once

#include "ml/group/call.h"

namespace weft::ml {

// A call on host memory that has been started.
class Pending {
 public:
  virtual ~Pending() = default;

  // See Communicator::attend().
  virtual void attend(Timeout timeout) = 0;
};

}  // namespace weft::ml
