// Conversions between float and the narrow formats. They compute only with normal floats, so a program's
// flush-to-zero mode does not change them.

#pragma once

#include <bit>
#include <cstdint>

#include "host/kernels/vectors.h"
#include "host/reduce/reduction.h"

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
  static Words widen(Words stored) {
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
  static Words narrow(Words bits) {
    constexpr std::uint32_t kOverflow = sizeof(Bits) == 1 ? kLargestFinite : kLargestFinite + 1;
    const Words magnitude = bits & 0x7fffffff;
    Words rounded = (magnitude - kRebias + ((1U << (kShift - 1)) - 1) + (magnitude >> kShift & 1)) >> kShift;
    if constexpr (!kIsTruncatedFloat) {
      // The last place of this number is the format's least subnormal, so an addition does the rounding.
      constexpr std::uint32_t kAligner = kLeastNormal + (kShift << 23);
      const Floats aligned = std::bit_cast<Floats>(magnitude) + std::bit_cast<float>(kAligner);
      rounded = magnitude < kLeastNormal ? std::bit_cast<Words>(aligned) - kAligner : rounded;
    }
    rounded = rounded > kOverflow ? Words{} + kOverflow : rounded;
    return (magnitude > kInfinity ? Words{} + kNan : rounded) | (bits ^ magnitude) >> kSignShift;
  }
};

template <class Visit>
void with_format(NarrowFloat format, Visit visit) {
  if (format == NarrowFloat::kHalf) {
    visit(NarrowFormat<std::uint16_t, 10, 0x7bff>());
  } else if (format == NarrowFloat::kBfloat16) {
    visit(NarrowFormat<std::uint16_t, 7, 0x7f7f>());
  } else if (format == NarrowFloat::kE4m3) {
    visit(NarrowFormat<std::uint8_t, 3, 0x7e>());
  } else {
    visit(NarrowFormat<std::uint8_t, 2, 0x7b>());
  }
}

template <class Format, std::size_t kLanes>
struct Conversion {
  using Bits = typename Format::Bits;
  using Stored = typename VectorOf<Bits, kLanes * sizeof(Bits)>::Type;
  using Words = typename VectorOf<std::uint32_t, kLanes * sizeof(float)>::Type;
  using Floats = typename VectorOf<float, kLanes * sizeof(float)>::Type;

  // Both give the index at which whole vectors end.
  static std::size_t widen(float* to, const std::byte* from, std::size_t index, std::size_t count) {
    for (; index + kLanes <= count; index += kLanes) {
      const auto stored = __builtin_convertvector(load<Stored>(from + index * sizeof(Bits)), Words);
      store(reinterpret_cast<std::byte*>(to + index), Format::template widen<Words, Floats>(stored));
    }
    return index;
  }
  static std::size_t narrow(std::byte* to, const float* from, std::size_t index, std::size_t count) {
    for (; index + kLanes <= count; index += kLanes) {
      const Words bits = Format::template narrow<Words, Floats>(
          load<Words>(reinterpret_cast<const std::byte*>(from + index)));
      store(to + index * sizeof(Bits), __builtin_convertvector(bits, Stored));
    }
    return index;
  }
};

template <std::size_t kVectorBytes>
void widen_floats(NarrowFloat format, float* to, const std::byte* from, std::size_t count) {
  with_format(format, [=]<class Format>(Format /*tag*/) {
    const std::size_t done = Conversion<Format, kVectorBytes / sizeof(float)>::widen(to, from, 0, count);
    Conversion<Format, 1>::widen(to, from, done, count);
  });
}

template <std::size_t kVectorBytes>
void narrow_floats(NarrowFloat format, std::byte* to, const float* from, std::size_t count) {
  with_format(format, [=]<class Format>(Format /*tag*/) {
    const std::size_t done = Conversion<Format, kVectorBytes / sizeof(float)>::narrow(to, from, 0, count);
    Conversion<Format, 1>::narrow(to, from, done, count);
  });
}

}  // namespace
}  // namespace weft
