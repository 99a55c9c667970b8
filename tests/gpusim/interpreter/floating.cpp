#include "tests/gpusim/interpreter/floating.h"

#include <algorithm>
#include <cfenv>

#include "tests/gpusim/interpreter/lanewise.h"

namespace weft::gpusim {
namespace {

// A 16-bit format: a sign, an exponent and kFractionBits.
template <int kFractionBits>
struct ShortFloat {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr Bits kSign = 0x8000;
  static constexpr Bits kNan = 0x7fff;
  static constexpr Bits kInfinity = kNan >> kFractionBits << kFractionBits;

  static double power_of_two(int exponent) {
    return from_bits<double>(static_cast<Bits>(exponent + 1023) << 52);
  }

  static double widen(std::uint16_t bits) {
    const Bits magnitude = bits & ~kSign;
    const int exponent = std::max(static_cast<int>(magnitude >> kFractionBits), 1);
    const Bits significand = magnitude - (static_cast<Bits>(exponent - 1) << kFractionBits);
    double value = static_cast<double>(significand) * power_of_two(exponent - kBias - kFractionBits);
    if (magnitude >= kInfinity) {
      value = magnitude == kInfinity ? HUGE_VAL : NAN;
    }
    return (bits & kSign) != 0 ? -value : value;
  }

  static Bits narrow(double value, int rounding) {
    const Bits sign = std::signbit(value) ? kSign : 0;
    if (!std::isfinite(value)) {
      return std::isnan(value) ? kNan : sign | kInfinity;
    }
    const int exponent = std::max(static_cast<int>(to_bits(value) >> 52 & 0x7ff) - 1023, 1 - kBias);
    const double steps = std::abs(value) * power_of_two(kFractionBits - exponent);
    const auto whole = static_cast<Bits>(steps);
    const double rest = steps - static_cast<double>(whole);
    const bool goes_outward = rounding == (sign != 0 ? FE_DOWNWARD : FE_UPWARD);
    const bool is_nearer_above = rest > 0.5 || (rest == 0.5 && whole % 2 == 1);
    const bool rounds_up = rounding == FE_TONEAREST ? is_nearer_above : goes_outward && rest > 0;
    const Bits magnitude =
        (static_cast<Bits>(exponent + kBias - 1) << kFractionBits) + whole + to_bits(rounds_up);
    const Bits largest = rounding == FE_TONEAREST || goes_outward ? kInfinity : kInfinity - 1;
    return sign | std::min(magnitude, largest);
  }

  // Each sum is exact or far from a tie, so it is rounded only once in effect.
  static Bits add_pairs(Bits left, Bits right, Bits) {
    const auto add = [&](int shift) {
      return narrow(widen(left >> shift) + widen(right >> shift), FE_TONEAREST) << shift;
    };
    return add(0) | add(16);
  }

  static Bits flush(std::uint16_t bits) { return (bits & kInfinity) == 0 ? bits & kSign : bits; }
};

using Half = ShortFloat<10>;
using Bfloat = ShortFloat<7>;

double widen_float(float value) {
  return value;
}

float narrow_to_float(double value) {
  return static_cast<float>(value);
}

template <class T>
T saturate(T value) {
  return value > 0 ? std::min<T>(value, 1) : 0;
}

template <class T>
T rectify(T value) {
  return value <= 0 ? 0 : value;
}

void set_rounding(Warp& warp, const Instruction& instruction, LaneMask) {
  std::fesetround(static_cast<int>(warp.input(instruction.inputs[0])[0]));
}

}  // namespace

int take_rounding(Translation& translation) {
  const std::string_view mode = translation.take_one_of({"rn", "rz", "rm", "rp"});
  if (mode == "rz") {
    return FE_TOWARDZERO;
  }
  if (mode == "rm" || mode == "rp") {
    return mode == "rm" ? FE_DOWNWARD : FE_UPWARD;
  }
  return FE_TONEAREST;
}

// No other lanes can run between these steps: a warp changes lanes only at a branch target or a wait.
Slot compute_rounded(Translation& translation, int rounding, Handler handler, Translation::Inputs inputs) {
  if (rounding == FE_TONEAREST) {
    return translation.compute(handler, inputs);
  }
  translation.emit(set_rounding, {}, {translation.constant(rounding)});
  const Slot result = translation.compute(handler, inputs);
  translation.emit(set_rounding, {}, {translation.constant(FE_TONEAREST)});
  return result;
}

Slot emit_widen(Translation& translation, ptx::Type type, Slot value) {
  if (type.bits == 16) {
    return translation.compute(
        type.kind == ptx::Type::kBfloat ? kLanewise<Bfloat::widen> : kLanewise<Half::widen>, {value});
  }
  return type.bits == 32 ? translation.compute(kLanewise<widen_float>, {value}) : value;
}

Slot emit_narrow(Translation& translation, ptx::Type type, int rounding, Slot value) {
  if (type.bits == 16) {
    const Handler narrow =
        type.kind == ptx::Type::kBfloat ? kLanewise<Bfloat::narrow> : kLanewise<Half::narrow>;
    return translation.compute(narrow, {value, translation.constant(rounding)});
  }
  return type.bits == 32 ? compute_rounded(translation, rounding, kLanewise<narrow_to_float>, {value})
                         : value;
}

float widen_short(ptx::Type::Kind kind, std::uint16_t bits) {
  return static_cast<float>(kind == ptx::Type::kBfloat ? Bfloat::widen(bits) : Half::widen(bits));
}

std::uint64_t narrow_short(ptx::Type::Kind kind, float value) {
  return kind == ptx::Type::kBfloat ? Bfloat::narrow(value, FE_TONEAREST) : Half::narrow(value, FE_TONEAREST);
}

PairSum choose_pair_sum(ptx::Type type) {
  return type.kind == ptx::Type::kBfloat ? Bfloat::add_pairs : Half::add_pairs;
}

Slot emit_flush(Translation& translation, ptx::Type type, Slot value) {
  if (type.bits == 16) {
    return translation.compute(
        type.kind == ptx::Type::kBfloat ? kLanewise<Bfloat::flush> : kLanewise<Half::flush>, {value});
  }
  return type.bits == 32 ? translation.compute(kLanewise<flush_subnormal>, {value}) : value;
}

Slot Clamp::emit(Translation& translation, bool is_double, Slot value) const {
  if (mode_ == "sat") {
    return translation.compute(is_double ? kLanewise<saturate<double>> : kLanewise<saturate<float>>, {value});
  }
  if (mode_ == "relu") {
    return translation.compute(is_double ? kLanewise<rectify<double>> : kLanewise<rectify<float>>, {value});
  }
  return value;
}

}  // namespace weft::gpusim
