#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "host/base/descriptor.h"
#include "host/base/status.h"

namespace weft::launcher {

// Both ends close at an exec.
inline Status open_pipe(Descriptor& reading, Descriptor& writing) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    return errno_error("cannot make a pipe");
  }
  reading.reset(ends[0]);
  writing.reset(ends[1]);
  return {};
}

}  // namespace weft::launcher
