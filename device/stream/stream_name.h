#pragma once

#include <optional>
#include <thread>

#include "device/driver.h"

namespace weft::device::stream {

// Says which of the program's streams is meant. A handle alone does not: that of a destroyed stream comes
// back, and those of the default streams name another one in each context, or in each thread.
struct StreamName {
  // CUDA never repeats it. It is missing during a capture, which asking for it would invalidate, and once the
  // context has failed.
  std::optional<unsigned long long> id;
  CUstream handle = nullptr;
  CUcontext context = nullptr;  // null once it has failed
  std::thread::id thread;       // only of a per-thread default stream
  bool is_capturing = false;

  // Goes by the handle if either id is missing.
  bool may_be(const StreamName& other) const;
  // Takes the id of what is most likely the same stream, if its own is missing.
  void complete_from(const StreamName& other);
};

// It may block until a waiting kernel has ended, so the caller lets go of the lane's lock.
StreamName name_of(const Driver& driver, CUstream stream);

}  // namespace weft::device::stream
