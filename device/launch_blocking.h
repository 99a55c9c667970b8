#pragma once

#include <cstdlib>
#include <string_view>

namespace weft::device {

// Whether a launch returns only when its kernel has ended.
inline bool launches_block() {
  static const char* const kSetting = std::getenv("CUDA_LAUNCH_BLOCKING");
  return kSetting != nullptr && std::string_view(kSetting) == "1";
}

}  // namespace weft::device
