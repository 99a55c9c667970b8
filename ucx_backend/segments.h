#pragma once

#include <cstdint>

#include "host/base/status.h"

namespace weft::ucx {

// The sizes of the buffers of UCX's TCP transport.
struct Segments {
  // What the user has set, and what goes with that.
  static Segments from_environment();

  // UCX does not check, and would write past the end of a buffer.
  Status check_fit(const Segments& peers) const;

  std::uint64_t send_bytes = 0;
  std::uint64_t receive_bytes = 0;
};

}  // namespace weft::ucx
