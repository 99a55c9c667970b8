#pragma once

namespace weft::device {

// The compiler never fuses these with an addition, which would round differently from the host.
__device__ inline float product(float left, float right) {
  return __fmul_rn(left, right);
}

__device__ inline double product(double left, double right) {
  return __dmul_rn(left, right);
}

}  // namespace weft::device
