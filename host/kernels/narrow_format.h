// The bits of the narrow floats, for single numbers and for vectors, on the CPU and the GPU. The conversions
// compute only with normal floats, so a program's flush-to-zero mode does not change them.

#pragma once

#include <bit>
#include <cstdint>

namespace weft {
namespace {

// Stored in `Bits`. Those of one byte saturate, as CUDA's conversions do, and E4M3 has no infinity.
template <class StoredBits, int kMantissaBits, std::uint32_t kLargestFinite>
struct NarrowFormat {
  using Bits = StoredBits;

  static constexpr int kSignShift = 32 - 8 * sizeof(Bits);
  static constexpr int kShift = 23 - kMantissaBits;
  static constexpr std::uint32_t kNan = (1U << (8 * sizeof(Bits) - 1)) - 1;
  static constexpr std::uint32_t kBias = kNan >> kMantissaBits >> 1;
  static constexpr std::uint32_t kRebias = (127 - kBias) << 23;
  static constexpr std::uint32_t kLeastNormal = kRebias + (1U << 23);  // as a float's bits
  static constexpr std::uint32_t kInfinity = 0x7f800000;
  static constexpr bool kIsTruncatedFloat = kBias == 127;

  template <class Words, class Floats>
  static constexpr Words widen(Words stored) {
    if constexpr (kIsTruncatedFloat) {
      return stored << kShift;
    }
    const Words magnitude = stored & kNan;
    const Words shifted = magnitude << kShift;
    const Floats tiny = std::bit_cast<Floats>(shifted + kLeastNormal) - std::bit_cast<float>(kLeastNormal);
    const Words finite = magnitude < (1U << kMantissaBits) ? std::bit_cast<Words>(tiny) : shifted + kRebias;
    return (magnitude > kLargestFinite ? shifted | kInfinity : finite) | (stored ^ magnitude) << kSignShift;
  }

  // To the nearest, and of two to the even one.
  template <class Words, class Floats>
  static constexpr Words narrow(Words bits) {
    constexpr std::uint32_t kOverflow = sizeof(Bits) == 1 ? kLargestFinite : kLargestFinite + 1;
    constexpr std::uint32_t kBelowHalf = (1U << (kShift - 1)) - 1;
    if constexpr (kIsTruncatedFloat) {
      // A carry out of the largest number gives infinity by itself.
      const auto number = std::bit_cast<Floats>(bits);
      const auto is_nan = number != number;  // NOLINT(misc-redundant-expression)
      return (is_nan ? bits | 0x7fffffff : bits + kBelowHalf + (bits >> kShift & 1)) >> kShift;
    }
    const Words magnitude = bits & 0x7fffffff;
    Words rounded = (magnitude - kRebias + kBelowHalf + (magnitude >> kShift & 1)) >> kShift;
    // The last place of this number is the format's least subnormal, so an addition does the rounding.
    constexpr std::uint32_t kAligner = kLeastNormal + (kShift << 23);
    const Floats aligned = std::bit_cast<Floats>(magnitude) + std::bit_cast<float>(kAligner);
    rounded = magnitude < kLeastNormal ? std::bit_cast<Words>(aligned) - kAligner : rounded;
    rounded = rounded > kOverflow ? Words{} + kOverflow : rounded;
    return (magnitude > kInfinity ? Words{} + kNan : rounded) | (bits ^ magnitude) >> kSignShift;
  }
};

using HalfFormat = NarrowFormat<std::uint16_t, 10, 0x7bff>;
using Bfloat16Format = NarrowFormat<std::uint16_t, 7, 0x7f7f>;
using E4m3Format = NarrowFormat<std::uint8_t, 3, 0x7e>;
using E5m2Format = NarrowFormat<std::uint8_t, 2, 0x7b>;

}  // namespace
}  // namespace weft
