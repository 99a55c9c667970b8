// Integer arithmetic. An operation whose low bits do not depend on the type works on all 64.

#include <algorithm>
#include <limits>

#include "tests/gpusim/interpreter/lanewise.h"
#include "tests/gpusim/interpreter/translation.h"

namespace weft::gpusim {
namespace {

// Holds any product or sum of two T.
template <class T>
using Wide =
    std::conditional_t<sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
                       std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>;

Bits subtract(Bits left, Bits right) {
  return left - right;
}

Bits negate(Bits value) {
  return 0 - value;
}

Bits multiply_low(Bits left, Bits right) {
  return left * right;
}

template <class T>
Bits multiply_high(T left, T right) {
  return static_cast<Bits>(Wide<T>{left} * right >> (8 * sizeof(T)));
}

template <class T>
Bits multiply_wide(T left, T right) {
  return static_cast<Bits>(Wide<T>{left} * right);
}

// PTX leaves division by zero unspecified, but it does not trap.
template <class T>
Bits divide(T left, T right) {
  return right == 0 ? ~Bits{0} : static_cast<Bits>(Wide<T>{left} / right);
}

template <class T>
Bits remainder(T left, T right) {
  return right == 0 ? ~Bits{0} : static_cast<Bits>(Wide<T>{left} % right);
}

template <class T>
T minimum(T left, T right) {
  return std::min(left, right);
}

template <class T>
T maximum(T left, T right) {
  return std::max(left, right);
}

template <class T>
Bits absolute(T value) {
  return value > 0 ? to_bits(value) : 0 - to_bits(value);
}

template <class T>
Bits add_distance(T left, T right, Bits addend) {
  return addend + to_bits(std::max(left, right)) - to_bits(std::min(left, right));
}

Bits add_byte_products(Bits left, Bits right, Bits addend, bool is_left_signed, bool is_right_signed) {
  const auto byte = [](Bits bits, bool is_signed) {
    return is_signed ? to_bits(from_bits<std::int8_t>(bits)) : bits & 0xff;
  };
  for (int shift = 0; shift < 32; shift += 8) {
    addend += byte(left >> shift, is_left_signed) * byte(right >> shift, is_right_signed);
  }
  return addend;
}

template <class T>
bool carry_of_sum(T left, T right, bool carry) {
  return Wide<T>{left} + right + carry > std::numeric_limits<T>::max();
}

template <class T>
bool borrow_of_difference(T left, T right, bool borrow) {
  return Wide<T>{left} < Wide<T>{right} + borrow;
}

// add and sub, with the carry flag as an input (addc, subc, madc), an output (.cc), both or neither.
void emit_sum(Translation& translation, bool is_difference, Slot left, Slot right) {
  const Handler combine = is_difference ? kLanewise<subtract> : kLanewise<operation::add>;
  const bool reads_carry = translation.opcode().ends_with('c');
  const Slot flag = translation.builder().carry_flag();
  const Slot carry =
      reads_carry ? translation.compute(kLanewise<operation::copy>, {flag}) : translation.constant(0);
  if (translation.take("cc")) {
    const Handler carry_out =
        with_integer_type(translation, {.bits = translation.type().bits}, [&]<class T>(T) {
          using Unsigned = std::make_unsigned_t<T>;
          return is_difference ? kLanewise<borrow_of_difference<Unsigned>>
                               : kLanewise<carry_of_sum<Unsigned>>;
        });
    translation.emit(carry_out, flag, {left, right, carry});
  }
  translation.emit(combine, translation.result(), {left, right});
  if (reads_carry) {
    translation.emit(combine, translation.result(), {translation.result(), carry});
  }
}

Handler choose_product(Translation& translation) {
  const std::string_view part = translation.take_one_of({"lo", "hi", "wide"});
  if (part.empty()) {
    return nullptr;
  }
  if (part == "lo") {
    return kLanewise<multiply_low>;
  }
  return with_integer_type(translation, translation.type(), [&]<class T>(T) {
    return part == "hi" ? kLanewise<multiply_high<T>> : kLanewise<multiply_wide<T>>;
  });
}

template <class T>
Handler choose_binary(std::string_view opcode) {
  if (opcode == "div" || opcode == "rem") {
    return opcode == "div" ? kLanewise<divide<T>> : kLanewise<remainder<T>>;
  }
  return opcode == "min" ? kLanewise<minimum<T>> : kLanewise<maximum<T>>;
}

}  // namespace

bool decode_integer(Translation& translation) {
  const std::string_view opcode = translation.opcode();
  if (opcode == "add" || opcode == "addc" || opcode == "sub" || opcode == "subc") {
    emit_sum(translation, opcode.starts_with("sub"), translation.input(1), translation.input(2));
  } else if (opcode == "mul") {
    translation.emit(choose_product(translation), translation.result(),
                     {translation.input(1), translation.input(2)});
  } else if (opcode == "mad" || opcode == "madc") {
    const Slot product =
        translation.compute(choose_product(translation), {translation.input(1), translation.input(2)});
    emit_sum(translation, false, product, translation.input(3));
  } else if (opcode == "div" || opcode == "rem" || opcode == "min" || opcode == "max") {
    const Handler handler = with_integer_type(translation, translation.type(),
                                              [&]<class T>(T) { return choose_binary<T>(opcode); });
    translation.emit(handler, translation.result(), {translation.input(1), translation.input(2)});
  } else if (opcode == "sad") {
    const Handler handler = with_integer_type(translation, translation.type(),
                                              []<class T>(T) { return kLanewise<add_distance<T>>; });
    translation.emit(handler, translation.result(),
                     {translation.input(1), translation.input(2), translation.input(3)});
  } else if (opcode == "dp4a") {
    const auto is_signed = [&](std::size_t index) {
      return translation.constant(to_bits(translation.type(index).is_signed()));
    };
    translation.emit(
        kLanewise<add_byte_products>, translation.result(),
        {translation.input(1), translation.input(2), translation.input(3), is_signed(0), is_signed(1)});
  } else if (opcode == "neg") {
    translation.emit(kLanewise<negate>, translation.result(), {translation.input(1)});
  } else if (opcode == "abs") {
    const Handler handler =
        with_integer_type(translation, translation.type(), []<class T>(T) { return kLanewise<absolute<T>>; });
    translation.emit(handler, translation.result(), {translation.input(1)});
  } else {
    return false;
  }
  return true;
}

}  // namespace weft::gpusim
