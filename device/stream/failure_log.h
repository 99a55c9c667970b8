#pragma once

#include <list>

#include "device/stream/stream_name.h"

namespace weft::device::stream {

// The first failure of each stream, until it is taken.
class FailureLog {
 public:
  bool empty() const { return failures_.empty(); }
  // Ignores success.
  void note(const StreamName& stream, const Status& failure);
  // A stream that is being captured keeps its own: it cannot be told from a destroyed one with its handle.
  Status take(const StreamName& stream);
  // Gives the oldest.
  Status take_all();

 private:
  struct Failure {
    StreamName stream;
    Status status;
  };

  std::list<Failure> failures_;
};

}  // namespace weft::device::stream
