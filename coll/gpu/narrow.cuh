#pragma once

// A vector of narrow floats, held as floats while it is combined. It follows host/reduce/combiner.h.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "coll/gpu/vector.cuh"
#include "host/kernels/narrow_format.h"

namespace weft::coll::gpu {

__device__ __noinline__ inline float quotient(float sum, int divisor) {
  return sum / static_cast<float>(divisor);
}

struct HalfBits {
  __device__ static float widen(std::uint16_t bits) { return __half2float(__ushort_as_half(bits)); }
  __device__ static std::uint16_t narrow(float value) { return __half_as_ushort(__float2half_rn(value)); }
};

struct Bfloat16Bits {
  __device__ static float widen(std::uint16_t bits) { return __uint_as_float(std::uint32_t{bits} << 16); }
  __device__ static std::uint16_t narrow(float value) {
    return __bfloat16_as_ushort(__float2bfloat16_rn(value));
  }
};

// Only sm_89 and later have instructions for these.
template <class Format>
struct Float8Bits {
  __device__ static float widen(std::uint8_t bits) {
    return __uint_as_float(Format::template widen<std::uint32_t, float>(bits));
  }
  __device__ static std::uint8_t narrow(float value) {
    return static_cast<std::uint8_t>(Format::template narrow<std::uint32_t, float>(__float_as_uint(value)));
  }
};

// For two formats of one size, of which the call has the first if it is `kFirst`.
template <class Bits, NarrowFloat kFirst, class First, class Second>
class NarrowAccumulator {
 public:
  __device__ void start(Vector operand, const Arithmetic& arithmetic) { widen(lanes_, operand, arithmetic); }

  __device__ void add(Vector operand, const Arithmetic& arithmetic) {
    float terms[kLanes];
    widen(terms, operand, arithmetic);
    switch (arithmetic.reduction.op) {
      case Operator::kSum:
        return for_each_lane([&](int lane) { lanes_[lane] += terms[lane]; });
      case Operator::kProduct:
        return for_each_lane([&](int lane) { lanes_[lane] *= terms[lane]; });
      case Operator::kMin:
        return for_each_lane([&](int lane) { keep(lane, terms[lane], terms[lane] < lanes_[lane]); });
      default:
        return for_each_lane([&](int lane) { keep(lane, terms[lane], terms[lane] > lanes_[lane]); });
    }
  }

  __device__ Vector finish(const Arithmetic& arithmetic) {
    if (arithmetic.divisor != 1) {
      for_each_lane([&](int lane) { lanes_[lane] = quotient(lanes_[lane], arithmetic.divisor); });
    }
    Bits bits[kLanes];
    if (arithmetic.narrow == kFirst) {
      for_each_lane([&](int lane) { bits[lane] = First::narrow(lanes_[lane]); });
    } else {
      for_each_lane([&](int lane) { bits[lane] = Second::narrow(lanes_[lane]); });
    }
    Vector result;
    memcpy(&result, bits, kVectorBytes);
    return result;
  }

 private:
  static constexpr int kLanes = kVectorBytes / sizeof(Bits);

  template <class Visit>
  __device__ static void for_each_lane(Visit visit) {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      visit(lane);
    }
  }

  __device__ static void widen(float (&to)[kLanes], Vector operand, const Arithmetic& arithmetic) {
    Bits bits[kLanes];
    memcpy(bits, &operand, kVectorBytes);
    if (arithmetic.narrow == kFirst) {
      for_each_lane([&](int lane) { to[lane] = First::widen(bits[lane]); });
    } else {
      for_each_lane([&](int lane) { to[lane] = Second::widen(bits[lane]); });
    }
  }

  __device__ void keep(int lane, float term, bool is_better) {
    if (is_better) {
      lanes_[lane] = term;
    }
  }

  float lanes_[kLanes] = {};
};

using Float16Accumulator = NarrowAccumulator<std::uint16_t, NarrowFloat::kHalf, HalfBits, Bfloat16Bits>;
using Float8Accumulator =
    NarrowAccumulator<std::uint8_t, NarrowFloat::kE4m3, Float8Bits<E4m3Format>, Float8Bits<E5m2Format>>;

}  // namespace weft::coll::gpu
