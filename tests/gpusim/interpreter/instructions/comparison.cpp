// setp and set.

#include "tests/gpusim/interpreter/floating.h"
#include "tests/gpusim/interpreter/lanewise.h"

namespace weft::gpusim {
namespace {

// A comparison is the set of outcomes that make it true.
constexpr Bits kLess = 1;
constexpr Bits kEqual = 2;
constexpr Bits kGreater = 4;
constexpr Bits kUnordered = 8;

constexpr std::pair<std::string_view, Bits> kComparisons[] = {
    {"eq", kEqual},
    {"ne", kLess | kGreater},
    {"lt", kLess},
    {"le", kLess | kEqual},
    {"gt", kGreater},
    {"ge", kGreater | kEqual},
    {"lo", kLess},
    {"ls", kLess | kEqual},
    {"hi", kGreater},
    {"hs", kGreater | kEqual},
    {"equ", kEqual | kUnordered},
    {"neu", kLess | kGreater | kUnordered},
    {"ltu", kLess | kUnordered},
    {"leu", kLess | kEqual | kUnordered},
    {"gtu", kGreater | kUnordered},
    {"geu", kGreater | kEqual | kUnordered},
    {"num", kLess | kEqual | kGreater},
    {"nan", kUnordered},
};

template <class T>
Bits compare(T left, T right, Bits accepted) {
  const Bits outcome =
      to_bits(left < right) * kLess + to_bits(left == right) * kEqual + to_bits(left > right) * kGreater;
  return to_bits(((outcome == 0 ? kUnordered : outcome) & accepted) != 0);
}

Slot take_comparison(Translation& translation) {
  for (const auto& [name, accepted] : kComparisons) {
    if (translation.take(name)) {
      return translation.constant(accepted);
    }
  }
  translation.reject();
}

// The outcome, or those of a pair's two elements.
std::vector<Slot> emit_comparison(Translation& translation, ptx::Type type) {
  const Slot accepted = take_comparison(translation);
  if (!type.is_floating()) {
    const Handler handler =
        with_integer_type(translation, type, []<class T>(T) { return kLanewise<compare<T>>; });
    return {translation.compute(handler, {translation.input(1), translation.input(2), accepted})};
  }
  const bool flushes = translation.take("ftz");
  const auto input = [&](std::size_t index, bool is_second) {
    Slot value = translation.input(index);
    if (is_second) {
      value = translation.compute(kLanewise<operation::drop_low_bits>, {value, translation.constant(16)});
    }
    return emit_widen(translation, type, flushes ? emit_flush(translation, type, value) : value);
  };
  const auto emit_element = [&](bool is_second) {
    return translation.compute(kLanewise<compare<double>>,
                               {input(1, is_second), input(2, is_second), accepted});
  };
  return type.is_pair ? std::vector{emit_element(false), emit_element(true)}
                      : std::vector{emit_element(false)};
}

// Applies .and, .or or .xor with the fourth operand.
Slot emit_combination(Translation& translation, std::string_view logic, Slot outcome) {
  if (logic.empty()) {
    return outcome;
  }
  const Handler either = logic == "or" ? kLanewise<operation::bit_or> : kLanewise<operation::bit_xor>;
  return translation.compute(logic == "and" ? kLanewise<operation::bit_and> : either,
                             {outcome, translation.input(3)});
}

void decode_setp(Translation& translation, std::string_view logic) {
  const std::vector<Slot> outcomes = emit_comparison(translation, translation.type());
  const std::vector<ptx::Operand>& results = translation.operand(0).items;
  const Slot first = emit_combination(translation, logic, outcomes[0]);
  if (results.size() != 2) {
    translation.finish(first);
    return;
  }
  const Slot other = outcomes.size() == 2 ? outcomes[1]
                                          : translation.compute(kLanewise<operation::bit_xor>,
                                                                {outcomes[0], translation.constant(1)});
  const Slot second = emit_combination(translation, logic, other);
  translation.emit(kLanewise<operation::copy>, translation.result(results[0]), {first});
  translation.emit(kLanewise<operation::copy>, translation.result(results[1]), {second});
}

void decode_set(Translation& translation, std::string_view logic) {
  std::vector<Slot> values = emit_comparison(translation, translation.type(1));
  const Slot truth = translation.type().is_floating()
                         ? emit_narrow(translation, translation.type(), take_rounding(translation),
                                       translation.constant(to_bits(1.0)))
                         : translation.constant(~Bits{0});
  for (Slot& value : values) {
    const Slot outcome = emit_combination(translation, logic, value);
    value = translation.compute(kLanewise<operation::select>, {truth, translation.constant(0), outcome});
  }
  translation.finish(values.size() == 1
                         ? values[0]
                         : translation.compute(kLanewise<operation::concatenate>,
                                               {values[0], values[1], translation.constant(16)}));
}

}  // namespace

bool decode_comparison(Translation& translation) {
  if (translation.opcode() != "setp" && translation.opcode() != "set") {
    return false;
  }
  const std::string_view logic = translation.take_one_of({"and", "or", "xor"});
  if (translation.opcode() == "setp") {
    decode_setp(translation, logic);
  } else {
    decode_set(translation, logic);
  }
  return true;
}

}  // namespace weft::gpusim
