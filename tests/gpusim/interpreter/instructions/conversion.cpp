// cvt.

#include <algorithm>
#include <cfenv>

#include "tests/gpusim/interpreter/floating.h"
#include "tests/gpusim/interpreter/lanewise.h"

namespace weft::gpusim {
namespace {

template <class T>
T keep(T value) {
  return value;
}

// Extends an integer of the given type to 64 bits.
Slot emit_extend(Translation& translation, ptx::Type type, Slot value) {
  if (type.bits == 8) {
    return translation.compute(
        type.is_signed() ? kLanewise<keep<std::int8_t>> : kLanewise<keep<std::uint8_t>>, {value});
  }
  return translation.compute(
      with_integer_type(translation, type, []<class T>(T) { return kLanewise<keep<T>>; }), {value});
}

struct Range {
  std::int64_t least;
  std::uint64_t most;
};

Range range_of(ptx::Type type) {
  const std::uint64_t most = ~Bits{0} >> (64 - type.bits + (type.is_signed() ? 1 : 0));
  return {type.is_signed() ? static_cast<std::int64_t>(~most) : 0, most};
}

template <class T>
Bits clamp_integer(T value, std::int64_t least, std::uint64_t most) {
  return static_cast<Bits>(std::clamp<__int128_t>(value, least, most));
}

Bits whole_to_integer(double value, std::int64_t least, std::uint64_t most, Bits if_nan) {
  if (std::isnan(value)) {
    return if_nan;
  }
  return clamp_integer(static_cast<__int128_t>(std::clamp(value, -0x1p64, 0x1p64)), least, most);
}

template <class Integer>
double integer_to_double(Integer value) {
  return static_cast<double>(value);
}

// Folds the bits that an f64 cannot hold into its last one, so that a second rounding is still right.
template <class Integer>
double integer_to_odd(Integer value) {
  constexpr Integer kLowBits = 0xfff;
  const bool is_exact = value >> 53 == 0 || ~value >> 53 == 0 || (value & kLowBits) == 0;
  return static_cast<double>(is_exact ? value : (value & ~kLowBits) | 0x800);
}

template <double (*kRound)(double)>
double round_with(double value) {
  return kRound(value);
}

// Takes .rni, .rzi, .rmi or .rpi.
Slot emit_round_to_whole(Translation& translation, Slot value) {
  const std::pair<std::string_view, Handler> modes[] = {{"rni", kLanewise<round_with<std::nearbyint>>},
                                                        {"rzi", kLanewise<round_with<std::trunc>>},
                                                        {"rmi", kLanewise<round_with<std::floor>>},
                                                        {"rpi", kLanewise<round_with<std::ceil>>}};
  for (const auto& [name, handler] : modes) {
    if (translation.take(name)) {
      return translation.compute(handler, {value});
    }
  }
  return value;
}

class ConversionDecoder {
 public:
  explicit ConversionDecoder(Translation& translation)
      : translation_(translation),
        to_(translation.type(0)),
        from_(translation.type(1)),
        flushes_(translation.take("ftz")) {}

  Slot emit() {
    if (from_.is_pair) {
      translation_.reject();
    }
    if (to_.is_floating()) {
      return emit_to_floating();
    }
    return from_.is_floating() ? emit_floating_to_integer() : emit_between_integers();
  }

 private:
  Slot emit_between_integers() {
    if (translation_.take("sat")) {
      const Handler clamp =
          from_.is_signed() ? kLanewise<clamp_integer<std::int64_t>> : kLanewise<clamp_integer<Bits>>;
      const Range range = range_of(to_);
      return translation_.compute(
          clamp, {emit_extend(translation_, from_, translation_.input(1)), translation_.constant(range.least),
                  translation_.constant(range.most)});
    }
    if (to_.bits <= from_.bits) {
      return emit_extend(translation_, to_, translation_.input(1));
    }
    // The result's register may be wider than its type, and is then extended by that type.
    const Slot value = emit_extend(translation_, from_, translation_.input(1));
    return from_.is_signed() && !to_.is_signed() ? emit_extend(translation_, to_, value) : value;
  }

  Slot emit_floating_to_integer() {
    translation_.take("sat");  // it always saturates
    const Range range = range_of(to_);
    const Bits if_nan = from_.bits == 64 || to_.bits == 64 ? Bits{1} << (to_.bits - 1) : 0;
    return translation_.compute(kLanewise<whole_to_integer>,
                                {emit_floating_input(1), translation_.constant(range.least),
                                 translation_.constant(range.most), translation_.constant(if_nan)});
  }

  Slot emit_to_floating() {
    const int rounding = take_rounding(translation_);
    const Clamp clamp(translation_);
    const auto emit_element = [&](std::size_t index) {
      const Slot wide = from_.is_floating() ? emit_floating_input(index) : emit_integer_input(rounding);
      const Slot value = emit_narrow(translation_, to_, rounding, clamp.emit(translation_, true, wide));
      return flushes_ && to_.bits == 32 ? emit_flush(translation_, to_, value) : value;
    };
    if (!to_.is_pair) {
      return emit_element(1);
    }
    return translation_.compute(kLanewise<operation::concatenate>,
                                {emit_element(2), emit_element(1), translation_.constant(16)});
  }

  Slot emit_floating_input(std::size_t index) {
    Slot value = translation_.input(index);
    value = flushes_ && from_.bits == 32 ? emit_flush(translation_, from_, value) : value;
    return emit_round_to_whole(translation_, emit_widen(translation_, from_, value));
  }

  Slot emit_integer_input(int rounding) {
    const Slot value = emit_extend(translation_, from_, translation_.input(1));
    if (to_.bits < 64) {
      return translation_.compute(
          from_.is_signed() ? kLanewise<integer_to_odd<std::int64_t>> : kLanewise<integer_to_odd<Bits>>,
          {value});
    }
    const Handler convert =
        from_.is_signed() ? kLanewise<integer_to_double<std::int64_t>> : kLanewise<integer_to_double<Bits>>;
    return compute_rounded(translation_, rounding, convert, {value});
  }

  Translation& translation_;
  ptx::Type to_;
  ptx::Type from_;
  bool flushes_;
};

}  // namespace

bool decode_conversion(Translation& translation) {
  if (translation.opcode() != "cvt") {
    return false;
  }
  translation.finish(ConversionDecoder(translation).emit());
  return true;
}

}  // namespace weft::gpusim
