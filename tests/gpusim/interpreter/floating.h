#pragma once

#include <cmath>
#include <limits>

#include "tests/gpusim/interpreter/translation.h"

// What the instructions on floating-point numbers share. f32 and f64 are the CPU's, which follows IEEE 754 as
// the GPU does. The 16-bit formats are computed as f64 and rounded once.
namespace weft::gpusim {

inline float flush_subnormal(float value) {
  return std::abs(value) < std::numeric_limits<float>::min() ? std::copysign(0.0F, value) : value;
}

// Takes .rn, .rz, .rm or .rp, and returns it as in <cfenv>; round to nearest if there is none.
int take_rounding(Translation& translation);

// Like Translation::compute, with the CPU rounding in the given direction.
Slot compute_rounded(Translation& translation, int rounding, Handler handler, Translation::Inputs inputs);

// From any floating type to f64, which is exact, and back.
Slot emit_widen(Translation& translation, ptx::Type type, Slot value);
Slot emit_narrow(Translation& translation, ptx::Type type, int rounding, Slot value);

// Between f32 and the 16-bit type of that kind, rounding to nearest.
float widen_short(ptx::Type::Kind kind, std::uint16_t bits);
std::uint64_t narrow_short(ptx::Type::Kind kind, float value);

// Adds pairs of a 16-bit type, for atomics.
using PairSum = std::uint64_t (*)(std::uint64_t left, std::uint64_t right, std::uint64_t unused);
PairSum choose_pair_sum(ptx::Type type);

// .ftz, on a value of the given type.
Slot emit_flush(Translation& translation, ptx::Type type, Slot value);

// .sat and .relu, if the instruction has them, on an f32 or f64.
class Clamp {
 public:
  explicit Clamp(Translation& translation) : mode_(translation.take_one_of({"sat", "relu"})) {}

  Slot emit(Translation& translation, bool is_double, Slot value) const;

 private:
  std::string_view mode_;
};

}  // namespace weft::gpusim
