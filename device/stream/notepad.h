#pragma once

#include <cstdint>

namespace weft::device::stream {

// Pinned memory through which the host and one operation's kernel speak. It starts as zeros.
struct alignas(64) Notepad {
  std::uint64_t has_ended;  // released once the work needs nothing of the host's any more
  std::uint64_t words[15];  // the work's own
};

}  // namespace weft::device::stream
