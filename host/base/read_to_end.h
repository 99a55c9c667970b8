#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>

#include "host/base/descriptor.h"

namespace weft {

// It stops early once it has more than `most_bytes`. After a failure, also of the call that was to open
// `file`, it gives nothing and errno says why.
inline std::optional<std::string> read_to_end(const Descriptor& file, std::size_t most_bytes = SIZE_MAX) {
  if (!file) {
    return std::nullopt;
  }
  std::string text;
  std::array<char, 16384> block{};
  while (text.size() <= most_bytes) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()));
    if (count < 0) {
      return std::nullopt;
    }
    if (count == 0) {
      break;
    }
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  return text;
}

}  // namespace weft
