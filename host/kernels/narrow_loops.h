// Conversions of arrays between float and the narrow formats.

#pragma once

#include <cstdint>

#include "host/kernels/narrow_format.h"
#include "host/kernels/vectors.h"
#include "host/reduce/reduction.h"

namespace weft {
namespace {

template <class Visit>
void with_format(NarrowFloat format, Visit visit) {
  if (format == NarrowFloat::kHalf) {
    visit(HalfFormat());
  } else if (format == NarrowFloat::kBfloat16) {
    visit(Bfloat16Format());
  } else if (format == NarrowFloat::kE4m3) {
    visit(E4m3Format());
  } else {
    visit(E5m2Format());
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
