// Loops over arrays of the narrow formats.

#pragma once

#include <cstdint>

#include "host/kernels/kernels.h"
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

// Each word has two elements. Taking its halves apart needs no shuffle.
template <class Format, std::size_t kVectorBytes>
std::size_t sum_pairs(const NarrowSum sum) {
  using Words = typename VectorOf<std::uint32_t, kVectorBytes>::Type;
  using Floats = typename VectorOf<float, kVectorBytes>::Type;
  const auto widen = [](Words half) {
    return std::bit_cast<Floats>(Format::template widen<Words, Floats>(half));
  };
  const auto narrow = [](Floats wide) {
    return Format::template narrow<Words, Floats>(std::bit_cast<Words>(wide));
  };

  return for_each_vector<kVectorBytes>(sum.size_bytes, [&](std::size_t offset) {
    auto pairs = load<Words>(sum.operands[0] + offset);
    Floats low = widen(pairs & 0xffff);
    Floats high = widen(pairs >> 16);
    for (int index = 1; index < sum.operand_count; ++index) {
      pairs = load<Words>(sum.operands[index] + offset);
      low += widen(pairs & 0xffff);
      high += widen(pairs >> 16);
    }
    if (sum.divisor != 1) {
      low /= static_cast<float>(sum.divisor);
      high /= static_cast<float>(sum.divisor);
    }
    pairs = narrow(low) | narrow(high) << 16;
    store(sum.result + offset, pairs);
    store(sum.mirror + offset, pairs);
  });
}

template <std::size_t kVectorBytes>
[[gnu::flatten]] std::size_t sum_narrow(const NarrowSum& sum) {
  return sum.format == NarrowFloat::kHalf ? sum_pairs<HalfFormat, kVectorBytes>(sum)
                                          : sum_pairs<Bfloat16Format, kVectorBytes>(sum);
}

}  // namespace
}  // namespace weft
