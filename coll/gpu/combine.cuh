#pragma once

// The only code that exists once for each type and operator. It follows host/reduce/reduction.h.

#include <cstring>
#include <type_traits>

#include "coll/gpu/vector.cuh"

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
      return combine_integers<std::uint8_t>(left, right, op, type == ElementType::kInt8);
    case ElementType::kInt16:
    case ElementType::kUint16:
      return combine_integers<std::uint16_t>(left, right, op, type == ElementType::kInt16);
    case ElementType::kInt32:
    case ElementType::kUint32:
      return combine_integers<std::uint32_t>(left, right, op, type == ElementType::kInt32);
    default:
      return combine_integers<std::uint64_t>(left, right, op, type == ElementType::kInt64);
  }
}

}  // namespace weft::coll::gpu
