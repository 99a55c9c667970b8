#pragma once

// Kernels include this too, also under NVRTC and as C++17.
#if __cplusplus >= 202002L && !defined(__CUDACC_RTC__)
#include <compare>
#endif

namespace weft {

// A place in a team, from 0 to one less than its size.
struct Rank {
  int value = 0;

#if __cplusplus >= 202002L && !defined(__CUDACC_RTC__)
  auto operator<=>(const Rank&) const = default;
#endif
};

}  // namespace weft
