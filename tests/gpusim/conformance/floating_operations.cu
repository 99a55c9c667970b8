// For the 16-bit types, the toolkit's headers have CPU code that is the reference.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cfenv>
#include <cmath>
#include <limits>

#include "tests/gpusim/conformance/operation_kernel.cuh"

namespace weft::gpusim::test {

// The CPU and the GPU give different NaNs.
template <class T>
__host__ __device__ Bits number(T value) {
  return value != value ? 1 : bits_of(value);
}

template <class... Values>
__host__ __device__ Bits digest_numbers(Values... values) {
  return digest(number(values)...);
}

template <class T>
__host__ __device__ Bits ieee_arithmetic(Operands in) {
  const T left = as<T>(in.first);
  const T right = as<T>(in.second);
  // fmin and fmax may order zeros either way on the CPU, and treat a signalling NaN differently.
  const bool is_comparable = (left != 0 || right != 0) && left == left && right == right;
  return digest_numbers(left + right, left - right, left * right, left / right,
                        std::fma(left, right, as<T>(in.third)), std::sqrt(left), 1 / left, -left,
                        std::abs(left), std::copysign(left, right), std::floor(left), std::ceil(left),
                        std::trunc(left), std::rint(left), is_comparable ? std::fmin(left, right) : 0,
                        is_comparable ? std::fmax(left, right) : 0, left < right, left >= right,
                        left != right, !(left > right));
}

__host__ __device__ Bits conversions(Operands in) {
  const double value = as<double>(in.first);
  const float small = as<float>(in.first);
  return digest_numbers(
      float(value), double(small), float(in.first), float(as<std::int64_t>(in.first)), double(in.first),
      float(as<int>(in.first)), double(as<short>(in.first)), std::abs(small) < 2e9F ? int(small) : 0,
      std::abs(value) < 9e18 ? std::int64_t(value) : 0, small > 0 && small < 4e9F ? unsigned(small) : 0);
}

__device__ Bits special_cases(Operands in) {
  const float value = as<float>(in.first);
  return digest(__float2int_rz(value), __float2uint_rz(value), __saturatef(value),
                number(fminf(value, as<float>(in.second))));
}

Bits special_cases_reference(Operands in) {
  const float value = as<float>(in.first);
  const float other = as<float>(in.second);
  const double finite = std::isnan(value) ? 0 : value;
  const float least =
      value < other || (value == other && std::signbit(value)) || std::isnan(other) ? value : other;
  return digest(int(std::fmax(std::fmin(finite, INT32_MAX), INT32_MIN)),
                unsigned(std::fmax(std::fmin(finite, UINT32_MAX), 0)),
                value > 0 ? std::fmin(value, 1.0F) : 0.0F, number(least));
}

__device__ Bits directed_rounding(Operands in) {
  const float left = as<float>(in.first);
  const float right = as<float>(in.second);
  return digest_numbers(__fadd_rd(left, right), __fmul_ru(left, right),
                        __double2float_rz(as<double>(in.first)), __ll2float_ru(in.first),
                        __ddiv_rd(as<double>(in.first), as<double>(in.second)), __fadd_rn(left, right));
}

template <class Function>
auto rounded(int direction, Function function) {
  std::fesetround(direction);
  const volatile auto result = function();
  std::fesetround(FE_TONEAREST);
  return result;
}

Bits directed_rounding_reference(Operands in) {
  const volatile Bits first = in.first;
  const float right = as<float>(in.second);
  return digest_numbers(rounded(FE_DOWNWARD, [&] { return as<float>(first) + right; }),
                        rounded(FE_UPWARD, [&] { return as<float>(first) * right; }),
                        rounded(FE_TOWARDZERO, [&] { return float(as<double>(first)); }),
                        rounded(FE_UPWARD, [&] { return float(as<std::int64_t>(first)); }),
                        rounded(FE_DOWNWARD, [&] { return as<double>(first) / as<double>(in.second); }),
                        as<float>(first) + right);
}

__host__ __device__ Bits half_conversions(Operands in) {
  const float value = as<float>(in.first);
  const __half2 pair = __floats2half2_rn(value, as<float>(in.second));
  return digest_numbers(__float2half_rn(value), __float2half_rz(value), __float2half_rd(value),
                        __float2half_ru(value), __double2half(as<double>(in.first)),
                        __half2float(as<__half>(in.first)), __int2half_rn(as<short>(in.first)),
                        __low2float(pair), __high2float(pair));
}

__host__ __device__ Bits bfloat_conversions(Operands in) {
  const float value = as<float>(in.first);
  const __nv_bfloat162 pair = __floats2bfloat162_rn(value, as<float>(in.second));
  return digest_numbers(__float2bfloat16_rn(value), __float2bfloat16_rz(value), __float2bfloat16_rd(value),
                        __double2bfloat16(as<double>(in.first)),
                        __bfloat162float(as<__nv_bfloat16>(in.first)), __ll2bfloat16_rn(in.first),
                        __low2float(pair), __high2float(pair));
}

template <class T, class Pair>
__host__ __device__ Bits short_arithmetic(Operands in) {
  const T left = as<T>(in.first);
  const T right = as<T>(in.second);
  const Pair below = __hlt2(as<Pair>(in.first), as<Pair>(in.second));
  const Pair sum = __hadd2(as<Pair>(in.first), as<Pair>(in.second));
  return digest_numbers(__hadd(left, right), __hsub(left, right), __hmul(left, right), __hmin(left, right),
                        __hmax(left, right), __hneg(left), __hlt(left, right), __hge(left, right), sum.x,
                        sum.y, below.x, below.y, __hge2_mask(as<Pair>(in.first), as<Pair>(in.second)));
}

std::vector<Operation> floating_operations() {
  return {
      operation<ieee_arithmetic<float>>("Float"),
      operation<ieee_arithmetic<double>>("Double"),
      operation<conversions>("Conversions"),
      operation<special_cases, special_cases_reference>("SaturationAndNans"),
      operation<directed_rounding, directed_rounding_reference>("DirectedRounding"),
      operation<half_conversions>("HalfConversions"),
      operation<bfloat_conversions>("BfloatConversions"),
      operation<short_arithmetic<__half, __half2>>("Half"),
      operation<short_arithmetic<__nv_bfloat16, __nv_bfloat162>>("Bfloat"),
  };
}

}  // namespace weft::gpusim::test
