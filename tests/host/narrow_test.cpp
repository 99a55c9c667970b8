// The conversions of narrow floats, against their definitions, for every value and every point between two.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "host/kernels/kernels.h"

namespace weft {
namespace {

struct Format {
  NarrowFloat format;
  int mantissa_bits;
  int bias;
  std::uint32_t largest;   // the bits of the largest finite value
  std::uint32_t overflow;  // what a larger one becomes

  std::uint32_t sign() const { return size_of(format) == 1 ? 0x80 : 0x8000; }
  double magnitude(std::uint32_t bits) const {
    const auto exponent = static_cast<int>(bits >> mantissa_bits);
    const std::uint32_t mantissa = bits % (1U << mantissa_bits) + (exponent != 0 ? 1U << mantissa_bits : 0);
    return std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits);
  }
};

constexpr Format kFormats[] = {{NarrowFloat::kHalf, 10, 15, 0x7bff, 0x7c00},
                               {NarrowFloat::kBfloat16, 7, 127, 0x7f7f, 0x7f80},
                               {NarrowFloat::kE4m3, 3, 7, 0x7e, 0x7e},
                               {NarrowFloat::kE5m2, 2, 15, 0x7b, 0x7b}};

void check_widening(const CpuKernels& variant, const Format& format) {
  const std::size_t width = size_of(format.format);
  const std::uint32_t count = 2 * format.sign();
  std::vector<std::byte> stored(count * width);
  for (std::uint32_t bits = 0; bits < count; ++bits) {
    std::memcpy(&stored[bits * width], &bits, width);
  }
  std::vector<float> values(count);
  variant.widen(format.format, values.data(), stored.data(), 3);
  variant.widen(format.format, &values[3], &stored[3 * width], count - 3);
  for (std::uint32_t bits = 0; bits < count; ++bits) {
    const std::uint32_t magnitude = bits % format.sign();
    const bool is_infinite = magnitude == format.largest + 1 && format.format != NarrowFloat::kE4m3;
    const float found = std::abs(values[bits]);
    const bool is_special_right = is_infinite ? std::isinf(found) : std::isnan(found);
    ASSERT_TRUE(magnitude <= format.largest ? found == format.magnitude(magnitude) : is_special_right)
        << bits;
    ASSERT_TRUE(std::signbit(values[bits]) == (bits >= format.sign())) << bits;
  }
}

void check_narrowing(const CpuKernels& variant, const Format& format) {
  std::vector<float> values = {INFINITY, -INFINITY, NAN};
  std::vector<std::uint32_t> expected = {format.overflow, format.overflow | format.sign(), format.sign() - 1};
  for (std::uint32_t bits = 0; bits <= format.largest; ++bits) {
    const auto middle = static_cast<float>((format.magnitude(bits) + format.magnitude(bits + 1)) / 2);
    const std::uint32_t above = std::min(bits + 1, format.overflow);
    values.insert(values.end(), {static_cast<float>(-format.magnitude(bits)), std::nextafter(middle, 0.0F),
                                 middle, std::nextafter(middle, INFINITY)});
    expected.insert(expected.end(), {bits | format.sign(), bits, bits % 2 == 0 ? bits : above, above});
  }
  const std::size_t width = size_of(format.format);
  std::vector<std::byte> stored(values.size() * width);
  variant.narrow(format.format, stored.data(), values.data(), values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &stored[index * width], width);
    ASSERT_TRUE(bits == expected[index]) << values[index] << " gave " << bits;
  }
}

TEST(NarrowFloats, ConvertExactlyAndRoundToTheNearestEven) {
  for (const CpuKernels* variant : runnable_kernels()) {
    for (const Format& format : kFormats) {
      SCOPED_TRACE(std::string(variant->name) + ", " + std::string(name_of(format.format)));
      check_widening(*variant, format);
      check_narrowing(*variant, format);
    }
  }
}

// Every value meets two others, infinities and NaNs among them.
void check_sum(const CpuKernels& variant, NarrowFloat format, int divisor) {
  constexpr std::size_t kCount = 1 << 16;
  std::array<std::vector<std::uint16_t>, 3> inputs;
  std::array<const std::byte*, 3> operands{};
  std::vector<float> sums(kCount, -0.0F);
  std::vector<float> terms(kCount);
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    for (std::size_t index = 0; index < kCount; ++index) {
      inputs[input].push_back(static_cast<std::uint16_t>(index + input * (index % 701)));
    }
    operands[input] = reinterpret_cast<const std::byte*>(inputs[input].data());
    variant.widen(format, terms.data(), operands[input], kCount);
    std::ranges::transform(sums, terms, sums.begin(), std::plus());
  }
  std::ranges::for_each(sums, [&](float& sum) { sum /= static_cast<float>(divisor); });
  std::vector<std::uint16_t> expected(kCount);
  variant.narrow(format, reinterpret_cast<std::byte*>(expected.data()), sums.data(), kCount);

  std::vector<std::uint16_t> result(kCount);
  auto* const mirror = reinterpret_cast<std::byte*>(inputs[2].data());
  ASSERT_EQ(variant.sum_narrow({format, reinterpret_cast<std::byte*>(result.data()), mirror, operands.data(),
                                3, divisor, 2 * kCount}),
            2 * kCount);
  ASSERT_TRUE(result == inputs[2]);
  for (std::size_t index = 0; index < kCount; ++index) {
    const int nans_sign = std::isnan(sums[index]) ? 0x8000 : 0;
    ASSERT_EQ(result[index] | nans_sign, expected[index] | nans_sign) << index;
  }
}

TEST(NarrowFloats, ASumInOnePassIsThatInFloat) {
  for (const CpuKernels* variant : runnable_kernels()) {
    for (const NarrowFloat format : {NarrowFloat::kHalf, NarrowFloat::kBfloat16}) {
      SCOPED_TRACE(std::string(variant->name) + ", " + std::string(name_of(format)));
      check_sum(*variant, format, 1);
      check_sum(*variant, format, 3);
    }
  }
}

}  // namespace
}  // namespace weft
