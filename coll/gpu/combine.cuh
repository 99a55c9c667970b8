#pragma once

// The only code that exists once for each type and operator. It follows host/reduce/reduction.h.

#include <cstring>
#include <type_traits>

#include "coll/gpu/vector.cuh"
#include "device/product.cuh"
#include "host/reduce/elements.h"

namespace weft::coll::gpu {

template <class T, class Operation>
__device__ inline Vector elementwise(Vector left, Vector right, Operation operation) {
  constexpr std::size_t kCount = kVectorBytes / sizeof(T);
  T lefts[kCount];
  T rights[kCount];
  memcpy(lefts, &left, kVectorBytes);
  memcpy(rights, &right, kVectorBytes);
#pragma unroll
  for (std::size_t index = 0; index < kCount; ++index) {
    lefts[index] = static_cast<T>(operation(lefts[index], rights[index]));
  }
  memcpy(&left, lefts, kVectorBytes);
  return left;
}

template <class T>
__device__ inline Vector pick(Vector left, Vector right, Operator op) {
  if (op == Operator::kMin) {
    return elementwise<T>(left, right, [](T a, T b) { return b < a ? b : a; });
  }
  return elementwise<T>(left, right, [](T a, T b) { return b > a ? b : a; });
}

// A vector has one operation done to it, so the compiler finds no multiply and add to fuse.
template <class T>
__device__ inline Vector combine_numbers(Vector left, Vector right, Operator op) {
  // Narrow integers would be promoted to int, whose overflow is undefined.
  using Wide = std::common_type_t<T, unsigned int>;
  switch (op) {
    case Operator::kSum:
      return elementwise<T>(left, right, [](Wide a, Wide b) { return a + b; });
    case Operator::kProduct:
      return elementwise<T>(left, right, [](Wide a, Wide b) { return a * b; });
    default:
      return pick<T>(left, right, op);
  }
}

// Wrapping arithmetic gives the same bits with and without a sign: only comparisons differ.
template <class Unsigned>
__device__ inline Vector combine_integers(Vector left, Vector right, Operator op, bool is_signed) {
  switch (op) {
    case Operator::kLogicalAnd:
      return elementwise<Unsigned>(left, right, [](Unsigned a, Unsigned b) { return (a != 0) & (b != 0); });
    case Operator::kLogicalOr:
      return elementwise<Unsigned>(left, right, [](Unsigned a, Unsigned b) { return (a | b) != 0; });
    case Operator::kLogicalXor:
      return elementwise<Unsigned>(left, right, [](Unsigned a, Unsigned b) { return (a != 0) != (b != 0); });
    default:
      if (is_signed && (op == Operator::kMin || op == Operator::kMax)) {
        return pick<std::make_signed_t<Unsigned>>(left, right, op);
      }
      return combine_numbers<Unsigned>(left, right, op);
  }
}

template <class T>
__device__ inline Vector combine_complex(Vector left, Vector right, Operator op) {
  if (op == Operator::kSum) {
    return elementwise<T>(left, right, [](T a, T b) { return a + b; });
  }
  return elementwise<Complex<T>>(left, right, [](Complex<T> a, Complex<T> b) {
    return Complex<T>{device::product(a.real, b.real) - device::product(a.imaginary, b.imaginary),
                      device::product(a.real, b.imaginary) + device::product(a.imaginary, b.real)};
  });
}

// Of equal values, the lower index wins.
template <class T>
__device__ inline bool right_wins(const void* left, const void* right, Operator op) {
  Indexed<T> a;
  Indexed<T> b;
  memcpy(&a, left, sizeof(a));
  memcpy(&b, right, sizeof(b));
  const bool is_better = op == Operator::kMinLocation ? b.value < a.value : b.value > a.value;
  return is_better || (b.value == a.value && b.index < a.index);
}

template <class T>
__device__ inline Vector combine_indexed(Vector left, Vector right, Operator op) {
  if constexpr (sizeof(Indexed<T>) == kVectorBytes) {
    if (right_wins<T>(&left, &right, op)) {
      left = right;
    }
    return left;
  } else {
    return elementwise<std::uint64_t>(
        left, right, [=](std::uint64_t a, std::uint64_t b) { return right_wins<T>(&a, &b, op) ? b : a; });
  }
}

// For the reductions that has_kernel() accepts. The branches are the same in all threads, and cheap beside
// the memory accesses around them.
__device__ __noinline__ inline Vector combine(Vector left, Vector right, ElementType type, Operator op) {
  if (type == ElementType::kFloat) {
    return combine_numbers<float>(left, right, op);
  }
  if (type == ElementType::kDouble) {
    return combine_numbers<double>(left, right, op);
  }
  switch (op) {
    case Operator::kBitwiseAnd:
      return {left.low & right.low, left.high & right.high};
    case Operator::kBitwiseOr:
      return {left.low | right.low, left.high | right.high};
    case Operator::kBitwiseXor:
      return {left.low ^ right.low, left.high ^ right.high};
    default:
      break;
  }
  switch (type) {
    case ElementType::kInt8:
    case ElementType::kUint8:
    case ElementType::kBool:
      return combine_integers<std::uint8_t>(left, right, op, type == ElementType::kInt8);
    case ElementType::kInt16:
    case ElementType::kUint16:
      return combine_integers<std::uint16_t>(left, right, op, type == ElementType::kInt16);
    case ElementType::kInt32:
    case ElementType::kUint32:
      return combine_integers<std::uint32_t>(left, right, op, type == ElementType::kInt32);
    case ElementType::kComplexFloat:
      return combine_complex<float>(left, right, op);
    case ElementType::kComplexDouble:
      return combine_complex<double>(left, right, op);
    case ElementType::kInt16AndIndex:
      return combine_indexed<std::int16_t>(left, right, op);
    case ElementType::kInt32AndIndex:
      return combine_indexed<std::int32_t>(left, right, op);
    case ElementType::kInt64AndIndex:
      return combine_indexed<std::int64_t>(left, right, op);
    case ElementType::kFloatAndIndex:
      return combine_indexed<float>(left, right, op);
    case ElementType::kDoubleAndIndex:
      return combine_indexed<double>(left, right, op);
    default:
      return combine_integers<std::uint64_t>(left, right, op, type == ElementType::kInt64);
  }
}

template <class T>
__device__ inline Vector divide_numbers(Vector sums, int divisor) {
  return elementwise<T>(sums, sums, [=](T sum, T) { return sum / static_cast<T>(divisor); });
}

template <class Unsigned>
__device__ inline Vector divide_integers(Vector sums, int divisor, bool is_signed) {
  return is_signed ? divide_numbers<std::make_signed_t<Unsigned>>(sums, divisor)
                   : divide_numbers<Unsigned>(sums, divisor);
}

__device__ __noinline__ inline Vector divide(Vector sums, ElementType type, int divisor) {
  switch (type) {
    case ElementType::kInt8:
    case ElementType::kUint8:
      return divide_integers<std::uint8_t>(sums, divisor, type == ElementType::kInt8);
    case ElementType::kInt16:
    case ElementType::kUint16:
      return divide_integers<std::uint16_t>(sums, divisor, type == ElementType::kInt16);
    case ElementType::kInt32:
    case ElementType::kUint32:
      return divide_integers<std::uint32_t>(sums, divisor, type == ElementType::kInt32);
    case ElementType::kFloat:
    case ElementType::kComplexFloat:
      return divide_numbers<float>(sums, divisor);
    case ElementType::kDouble:
    case ElementType::kComplexDouble:
      return divide_numbers<double>(sums, divisor);
    default:
      return divide_integers<std::uint64_t>(sums, divisor, type == ElementType::kInt64);
  }
}

class PlainAccumulator {
 public:
  __device__ void start(Vector operand, const Arithmetic& /*arithmetic*/) { value_ = operand; }
  __device__ void add(Vector operand, const Arithmetic& arithmetic) {
    value_ = combine(value_, operand, arithmetic.reduction.type, arithmetic.reduction.op);
  }
  __device__ Vector finish(const Arithmetic& arithmetic) {
    if (arithmetic.divisor != 1) {
      value_ = divide(value_, arithmetic.reduction.type, arithmetic.divisor);
    }
    return value_;
  }

 private:
  Vector value_{};
};

}  // namespace weft::coll::gpu
