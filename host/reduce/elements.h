#pragma once

#include <cstdint>

#include "host/reduce/reduction.h"

namespace weft {

// The C++ type of each ElementType.

template <class T>
struct Complex {
  T real;
  T imaginary;
};

template <class T>
struct Indexed {
  T value;
  int index;
};

template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<Complex<T>> = true;

template <class T>
inline constexpr bool kIsIndexed = false;
template <class T>
inline constexpr bool kIsIndexed<Indexed<T>> = true;

// Calls `visit.operator()<T>(type)` for each type.
template <class Visitor>
constexpr void for_each_element_type(Visitor visit) {
  visit.template operator()<std::int8_t>(ElementType::kInt8);
  visit.template operator()<std::uint8_t>(ElementType::kUint8);
  visit.template operator()<std::int16_t>(ElementType::kInt16);
  visit.template operator()<std::uint16_t>(ElementType::kUint16);
  visit.template operator()<std::int32_t>(ElementType::kInt32);
  visit.template operator()<std::uint32_t>(ElementType::kUint32);
  visit.template operator()<std::int64_t>(ElementType::kInt64);
  visit.template operator()<std::uint64_t>(ElementType::kUint64);
  visit.template operator()<float>(ElementType::kFloat);
  visit.template operator()<double>(ElementType::kDouble);
  visit.template operator()<long double>(ElementType::kLongDouble);
  visit.template operator()<Complex<float>>(ElementType::kComplexFloat);
  visit.template operator()<Complex<double>>(ElementType::kComplexDouble);
  visit.template operator()<Complex<long double>>(ElementType::kComplexLongDouble);
  visit.template operator()<bool>(ElementType::kBool);
  visit.template operator()<Indexed<std::int16_t>>(ElementType::kInt16AndIndex);
  visit.template operator()<Indexed<std::int32_t>>(ElementType::kInt32AndIndex);
  visit.template operator()<Indexed<std::int64_t>>(ElementType::kInt64AndIndex);
  visit.template operator()<Indexed<float>>(ElementType::kFloatAndIndex);
  visit.template operator()<Indexed<double>>(ElementType::kDoubleAndIndex);
  visit.template operator()<Indexed<long double>>(ElementType::kLongDoubleAndIndex);
}

}  // namespace weft
