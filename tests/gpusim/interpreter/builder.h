#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tests/gpusim/interpreter/program.h"

namespace weft::gpusim {

// What a name stands for: a register, or an address in a space.
struct Symbol {
  ptx::Space space = ptx::Space::kRegister;
  Slot slot;
};

using Label = std::uint32_t;

// Builds a Program: resolves names, lays out memory and inlines calls. Translation handles each instruction.
class Builder {
 public:
  Builder(const ptx::Module& module, const GlobalAddresses& globals) : module_(module), globals_(globals) {}

  Program build(const ptx::Function& kernel);

  Slot new_register() { return {Slot::kRegister, program_.registers++}; }
  Slot constant(std::uint64_t value);
  Slot carry_flag() const { return carry_flag_; }
  Symbol find_symbol(std::string_view name);
  // The shared memory that a card sets aside for cooperative groups.
  Slot reserved_shared_memory();

  Label new_label();
  Label find_label(std::string_view name) const;
  const std::vector<ptx::Operand>& find_branch_targets(std::string_view name) const;
  // Where `ret` goes in the function that is being built.
  Label return_label() const { return calls_.back().end; }
  void place_label(Label label) { label_positions_[label] = program_.code.size(); }

  // The instruction's target is a Label until the program is complete.
  Instruction& append(const Instruction& instruction) { return program_.code.emplace_back(instruction); }
  Instruction& last_instruction() { return program_.code.back(); }
  // False if the module has no body for the function.
  bool inline_call(std::string_view name, const std::vector<ptx::Operand>& results,
                   const std::vector<ptx::Operand>& arguments);

 private:
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    std::vector<std::string_view> register_ranges;
    std::unordered_map<std::string_view, Label> labels;
    std::unordered_map<std::string_view, const std::vector<ptx::Operand>*> branch_targets;
  };
  struct Call {
    const ptx::Function* function;
    std::size_t first_scope;
    Label end;
  };

  void build_function(const ptx::Function& function, Scope parameters);
  void build_scope(const std::vector<ptx::Statement>& statements);
  void declare(const ptx::Variable& variable);
  void bind(const std::vector<ptx::Variable>& formal, const std::vector<ptx::Operand>& actual, Scope& scope);
  Symbol find_module_symbol(std::string_view name);
  Symbol shared_symbol(const ptx::Variable& variable);
  Slot new_constant(std::uint64_t value);

  const ptx::Module& module_;
  const GlobalAddresses& globals_;
  Program program_;
  Slot carry_flag_;
  Slot dynamic_shared_address_;
  std::deque<Scope> scopes_;
  std::vector<Call> calls_;
  std::vector<std::uint32_t> label_positions_;
  std::unordered_map<std::uint64_t, Slot> constants_;
  std::unordered_map<const char*, Symbol> shared_symbols_;  // by the place of the declaration in the text
};

}  // namespace weft::gpusim
