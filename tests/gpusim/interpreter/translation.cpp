#include "tests/gpusim/interpreter/translation.h"

#include <algorithm>

#include "host/base/text.h"
#include "tests/gpusim/interpreter/lanewise.h"
#include "tests/gpusim/interpreter/source_line.h"

namespace weft::gpusim {

Translation::Translation(Builder& builder, const ptx::Statement& statement)
    : builder_(builder), statement_(statement), guard_(statement.guard) {
  std::string_view rest = statement.name;
  opcode_ = rest.substr(0, rest.find('.'));
  rest.remove_prefix(opcode_.size());
  while (!rest.empty()) {
    const std::string_view word = rest.substr(1, rest.find('.', 1) - 1);
    rest.remove_prefix(word.size() + 1);
    if (const auto type = ptx::find_type(word)) {
      types_.push_back(*type);
    } else {
      modifiers_.push_back(word);
    }
  }
}

ptx::Type Translation::type(std::size_t index) const {
  if (index >= types_.size()) {
    reject();
  }
  return types_[index];
}

bool Translation::take(std::string_view modifier) {
  return !take_one_of({modifier}).empty();
}

std::string_view Translation::take_one_of(std::initializer_list<std::string_view> choices) {
  const auto found = std::find_first_of(modifiers_.begin(), modifiers_.end(), choices.begin(), choices.end());
  if (found == modifiers_.end()) {
    return {};
  }
  const std::string_view modifier = *found;
  modifiers_.erase(found);
  return modifier;
}

ptx::Space Translation::take_space() {
  const std::string_view word = take_one_of({"global", "const", "shared", "shared::cta", "local", "param"});
  return ptx::find_space(word).value_or(ptx::Space::kGeneric);
}

const ptx::Operand& Translation::operand(std::size_t index) const {
  if (index >= operand_count()) {
    reject();
  }
  return statement_.operands[index];
}

Slot Translation::input(const ptx::Operand& operand) {
  if (operand.kind == ptx::Operand::kList) {
    reject();
  }
  if (operand.kind == ptx::Operand::kDouble && has_types() && types_.back().bits == 32) {
    return constant(to_bits(static_cast<float>(from_bits<double>(operand.number))));
  }
  if (operand.name.empty()) {
    return constant(operand.number);
  }
  const Slot slot = builder_.find_symbol(operand.name).slot;
  if (operand.negated) {
    return compute(kLanewise<operation::bit_xor>, {slot, constant(1)});
  }
  return operand.number == 0 ? slot : compute(kLanewise<operation::add>, {slot, constant(operand.number)});
}

Slot Translation::result(const ptx::Operand& operand) {
  const Slot slot = operand.name.empty() ? Slot() : builder_.find_symbol(operand.name).slot;
  if (slot.bank != Slot::kRegister) {
    reject();
  }
  return slot;
}

Instruction& Translation::emit(Handler handler, Slot result, Inputs inputs) {
  if (handler == nullptr) {
    reject();
  }
  Instruction instruction{.run = handler, .results = {result}, .text = statement_.text};
  std::copy(inputs.begin(), inputs.end(), instruction.inputs.begin());
  if (guard_) {
    instruction.guard = builder_.find_symbol(guard_->name).slot;
    instruction.guard_negated = guard_->negated;
  }
  last_computed_.reset();
  return builder_.append(instruction);
}

Slot Translation::compute(Handler handler, Inputs inputs) {
  const Slot result = builder_.new_register();
  emit(handler, result, inputs);
  last_computed_ = result.index;
  return result;
}

void Translation::finish(Slot value) {
  if (value.bank == Slot::kRegister && value.index == last_computed_) {
    builder_.last_instruction().results[0] = result();
  } else {
    emit(kLanewise<operation::copy>, result(), {value});
  }
}

std::optional<ptx::Operand> Translation::take_guard() {
  return std::exchange(guard_, std::nullopt);
}

void Translation::reject() const {
  throw ptx::Error(concat("unknown instruction ", source_line(statement_.text)));
}

std::vector<ptx::Operand> elements_of(const ptx::Operand& operand) {
  return operand.kind == ptx::Operand::kList ? operand.items : std::vector{operand};
}

void translate(Builder& builder, const ptx::Statement& statement) {
  Translation translation(builder, statement);
  const bool is_known =
      decode_move(translation) || decode_memory(translation) || decode_atomic(translation) ||
      decode_multimem(translation) || decode_control(translation) || decode_collective(translation) ||
      decode_comparison(translation) || decode_conversion(translation) || decode_floating(translation) ||
      decode_bitwise(translation) || decode_integer(translation);
  if (!is_known || translation.has_modifiers_left()) {
    translation.reject();
  }
}

}  // namespace weft::gpusim
