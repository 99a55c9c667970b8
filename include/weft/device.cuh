// Communication from inside kernels. weft/device/handles.h lists the calls, and weft/kernels.h has the host's
// side. It needs C++17 and compute capability 8.0, under nvcc or NVRTC, and no other header or library.

#pragma once

#include "weft/device/atomics.cuh"
#include "weft/device/collectives.cuh"
#include "weft/device/handles.h"
#include "weft/device/messages.cuh"
#include "weft/device/signals.cuh"
#include "weft/device/team.cuh"
#include "weft/device/window.cuh"

// Otherwise a rank has them already.
#if __cplusplus < 202002L || defined(__CUDACC_RTC__)
namespace weft {

WEFT_HOST_DEVICE constexpr bool operator==(Rank first, Rank second) {
  return first.value == second.value;
}

WEFT_HOST_DEVICE constexpr bool operator!=(Rank first, Rank second) {
  return first.value != second.value;
}

}  // namespace weft
#endif
