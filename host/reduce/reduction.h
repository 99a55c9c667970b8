#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft {

enum class ElementType : std::uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat,
  kDouble,
  kLongDouble,
  kComplexFloat,
  kComplexDouble,
  kComplexLongDouble,
  kBool,
  // C structs of a value and an int, for kMinLocation and kMaxLocation. Their size includes the padding.
  kInt16AndIndex,
  kInt32AndIndex,
  kInt64AndIndex,
  kFloatAndIndex,
  kDoubleAndIndex,
  kLongDoubleAndIndex,
};
constexpr std::size_t kElementTypeCount = 21;

// Integer sums and products wrap. kMin and kMax keep the left operand unless the right one compares as
// better.
enum class Operator : std::uint8_t {
  kSum,
  kProduct,
  kMin,
  kMax,
  kLogicalAnd,
  kLogicalOr,
  kLogicalXor,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kMinLocation,
  kMaxLocation,
};
constexpr std::size_t kOperatorCount = 12;

struct Reduction {
  ElementType type = ElementType::kUint8;
  Operator op = Operator::kSum;
};

// Floating formats whose arithmetic is done in float: IEEE's binary16, bfloat16, and the OCP's two of 8 bits.
enum class NarrowFloat : std::uint8_t { kNone, kHalf, kBfloat16, kE4m3, kE5m2 };

constexpr std::size_t size_of(NarrowFloat format) {
  return format == NarrowFloat::kHalf || format == NarrowFloat::kBfloat16 ? 2 : 1;
}

std::size_t size_of(ElementType type);
std::string_view name_of(NarrowFloat format);
std::string_view name_of(ElementType type);
std::string_view name_of(Operator op);

// Whether the operator is defined for the type.
bool is_defined(Reduction reduction);

}  // namespace weft
