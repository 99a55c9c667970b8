#pragma once

// What an operator makes of two elements. It follows host/kernels/reduce_loops.h.

#include <cstring>

#include "device/product.cuh"
#include "device/update_arguments.h"

namespace weft::device {

// The bytes of an element, with zeros after them. In a result, those after them count for nothing.
struct Element {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
};

template <class Real>
__device__ inline Real real_of(std::uint64_t bits) {
  Real real;
  memcpy(&real, &bits, sizeof(real));
  return real;
}

template <class Real>
__device__ inline std::uint64_t bits_of(Real real) {
  std::uint64_t bits = 0;
  memcpy(&bits, &real, sizeof(real));
  return bits;
}

__device__ inline std::int64_t signed_of(std::uint64_t bits, std::uint32_t size_bytes) {
  const std::uint32_t unused_bits = 64 - 8 * size_bytes;
  return static_cast<std::int64_t>(bits << unused_bits) >> unused_bits;
}

// For kMin, kMax and their forms with a location.
template <class T>
__device__ inline bool is_better(T right, T left, Operator op) {
  return op == Operator::kMin || op == Operator::kMinLocation ? right < left : right > left;
}

__device__ inline bool is_signed(ElementType type) {
  return type == ElementType::kInt8 || type == ElementType::kInt16 || type == ElementType::kInt32 ||
         type == ElementType::kInt64;
}

__device__ inline std::uint64_t combine_integers(const UpdateArguments& call, std::uint64_t left,
                                                 std::uint64_t right) {
  const Operator op = call.reduction.op;
  switch (op) {
    case Operator::kSum:
      return left + right;
    case Operator::kProduct:
      return left * right;
    case Operator::kLogicalAnd:
      return left != 0 && right != 0;
    case Operator::kLogicalOr:
      return (left | right) != 0;
    case Operator::kLogicalXor:
      return (left != 0) != (right != 0);
    case Operator::kBitwiseAnd:
      return left & right;
    case Operator::kBitwiseOr:
      return left | right;
    case Operator::kBitwiseXor:
      return left ^ right;
    default:
      break;
  }
  if (is_signed(call.reduction.type)) {
    return is_better(signed_of(right, call.value_bytes), signed_of(left, call.value_bytes), op) ? right
                                                                                                : left;
  }
  return is_better(right, left, op) ? right : left;
}

template <class Real>
__device__ inline std::uint64_t combine_reals(std::uint64_t left, std::uint64_t right, Operator op) {
  if (op == Operator::kSum) {
    return bits_of(real_of<Real>(left) + real_of<Real>(right));
  }
  if (op == Operator::kProduct) {
    return bits_of(product(real_of<Real>(left), real_of<Real>(right)));
  }
  return is_better(real_of<Real>(right), real_of<Real>(left), op) ? right : left;
}

// The real part is in the low word, and the imaginary part in the high one.
template <class Real>
__device__ inline Element combine_complex(Element left, Element right, Operator op) {
  const Real a = real_of<Real>(left.low);
  const Real b = real_of<Real>(left.high);
  const Real c = real_of<Real>(right.low);
  const Real d = real_of<Real>(right.high);
  if (op == Operator::kSum) {
    return {bits_of(a + c), bits_of(b + d)};
  }
  return {bits_of(product(a, c) - product(b, d)), bits_of(product(a, d) + product(b, c))};
}

__device__ inline Element combine_complex_floats(std::uint64_t left, std::uint64_t right, Operator op) {
  const Element parts = combine_complex<float>({left, left >> 32}, {right, right >> 32}, op);
  return {parts.low | parts.high << 32};
}

__device__ inline int index_of(const UpdateArguments& call, Element pair) {
  return static_cast<int>(call.index_offset == sizeof(pair.low) ? pair.high
                                                                : pair.low >> (8 * call.index_offset));
}

template <class T>
__device__ inline Element combine_pairs(const UpdateArguments& call, Element left, T left_value,
                                        Element right, T right_value) {
  const bool wins_a_tie = right_value == left_value && index_of(call, right) < index_of(call, left);
  return is_better(right_value, left_value, call.reduction.op) || wins_a_tie ? right : left;
}

// For every reduction that is defined, except on the types made of long double.
__device__ inline Element combine(const UpdateArguments& call, Element left, Element right) {
  const Operator op = call.reduction.op;
  switch (call.reduction.type) {
    case ElementType::kFloat:
      return {combine_reals<float>(left.low, right.low, op)};
    case ElementType::kDouble:
      return {combine_reals<double>(left.low, right.low, op)};
    case ElementType::kComplexFloat:
      return combine_complex_floats(left.low, right.low, op);
    case ElementType::kComplexDouble:
      return combine_complex<double>(left, right, op);
    case ElementType::kFloatAndIndex:
      return combine_pairs(call, left, real_of<float>(left.low), right, real_of<float>(right.low));
    case ElementType::kDoubleAndIndex:
      return combine_pairs(call, left, real_of<double>(left.low), right, real_of<double>(right.low));
    case ElementType::kInt16AndIndex:
    case ElementType::kInt32AndIndex:
    case ElementType::kInt64AndIndex:
      return combine_pairs(call, left, signed_of(left.low, call.value_bytes), right,
                           signed_of(right.low, call.value_bytes));
    default:
      return {combine_integers(call, left.low, right.low)};
  }
}

}  // namespace weft::device
