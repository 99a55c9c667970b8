#include "tests/gpusim/interpreter/builder.h"

#include <algorithm>

#include "host/base/text.h"
#include "tests/gpusim/interpreter/translation.h"
#include "tests/gpusim/ptx/parser.h"

namespace weft::gpusim {
namespace {

using ptx::Space;

std::size_t round_up(std::size_t size, std::size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace

std::size_t place(const ptx::Variable& variable, std::size_t& size_bytes) {
  const std::size_t offset = round_up(size_bytes, variable.alignment);
  size_bytes = offset + variable.size_bytes;
  return offset;
}

Program decode(const ptx::Module& module, const ptx::Function& kernel, const GlobalAddresses& globals) {
  return Builder(module, globals).build(kernel);
}

Program Builder::build(const ptx::Function& kernel) {
  constexpr std::size_t kWidestAccess = 16;
  program_.name = kernel.name;
  carry_flag_ = new_register();
  dynamic_shared_address_ = new_constant(0);

  Scope parameters;
  std::size_t parameter_bytes = 0;
  for (const ptx::Variable& parameter : kernel.parameters) {
    parameters.symbols[parameter.name] = {Space::kParameter, constant(place(parameter, parameter_bytes))};
  }
  build_function(kernel, std::move(parameters));
  translate(*this, {.text = "exit", .name = "exit"});

  program_.local_bytes = round_up(program_.local_bytes, kWidestAccess);
  program_.shared_bytes = round_up(program_.shared_bytes, kWidestAccess);
  program_.constants[dynamic_shared_address_.index].fill(program_.shared_bytes);
  for (Instruction& instruction : program_.code) {
    if (instruction.target != Instruction::kNoTarget) {
      instruction.target = label_positions_[instruction.target];
    }
  }
  pack_registers(program_);
  return std::move(program_);
}

void Builder::build_function(const ptx::Function& function, Scope parameters) {
  for (const Call& call : calls_) {
    if (call.function == &function) {
      throw ptx::Error(concat("recursion in ", function.name));
    }
  }
  calls_.push_back({&function, scopes_.size(), new_label()});
  scopes_.push_back(std::move(parameters));
  build_scope(ptx::parse_body(function));
  place_label(return_label());
  scopes_.pop_back();
  calls_.pop_back();
}

void Builder::build_scope(const std::vector<ptx::Statement>& statements) {
  Scope& scope = scopes_.emplace_back();
  for (const ptx::Statement& statement : statements) {
    if (statement.kind == ptx::Statement::kLabel) {
      scope.labels[statement.name] = new_label();
    } else if (statement.kind == ptx::Statement::kBranchTargets) {
      scope.branch_targets[statement.name] = &statement.operands;
    }
  }
  for (const ptx::Statement& statement : statements) {
    if (statement.kind == ptx::Statement::kInstruction) {
      translate(*this, statement);
    } else if (statement.kind == ptx::Statement::kLabel) {
      place_label(scope.labels[statement.name]);
    } else if (statement.kind == ptx::Statement::kScope) {
      build_scope(statement.children);
    }
    for (const ptx::Variable& variable : statement.variables) {
      declare(variable);
    }
  }
  scopes_.pop_back();
}

void Builder::declare(const ptx::Variable& variable) {
  Scope& scope = scopes_.back();
  if (variable.is_range) {
    scope.register_ranges.push_back(variable.name);
  } else if (variable.space == Space::kRegister) {
    scope.symbols[variable.name] = {Space::kRegister, new_register()};
  } else if (variable.space == Space::kShared) {
    scope.symbols[variable.name] = shared_symbol(variable);
  } else if (variable.space == Space::kGlobal) {
    throw ptx::Error(concat("global variable ", variable.name, " inside a function"));
  } else {
    // The arguments of calls live in local memory too.
    scope.symbols[variable.name] = {Space::kLocal, constant(place(variable, program_.local_bytes))};
  }
}

bool Builder::inline_call(std::string_view name, const std::vector<ptx::Operand>& results,
                          const std::vector<ptx::Operand>& arguments) {
  const auto found = module_.functions.find(name);
  if (found == module_.functions.end() || found->second.body.empty()) {
    return false;
  }
  Scope parameters;
  bind(found->second.results, results, parameters);
  bind(found->second.parameters, arguments, parameters);
  build_function(found->second, std::move(parameters));
  return true;
}

void Builder::bind(const std::vector<ptx::Variable>& formal, const std::vector<ptx::Operand>& actual,
                   Scope& scope) {
  if (formal.size() != actual.size()) {
    throw ptx::Error("a call that does not match its function");
  }
  for (std::size_t index = 0; index < formal.size(); ++index) {
    const Symbol symbol = find_symbol(actual[index].name);
    if (formal[index].space != Space::kParameter || symbol.space != Space::kLocal) {
      throw ptx::Error("a call with arguments in registers");
    }
    scope.symbols[formal[index].name] = symbol;
  }
}

Symbol Builder::find_symbol(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (std::size_t depth = scopes_.size(); depth-- > calls_.back().first_scope;) {
    Scope& scope = scopes_[depth];
    if (const auto found = scope.symbols.find(name); found != scope.symbols.end()) {
      return found->second;
    }
    if (std::count(scope.register_ranges.begin(), scope.register_ranges.end(), stem) != 0) {
      return scope.symbols[name] = {Space::kRegister, new_register()};
    }
  }
  return find_module_symbol(name);
}

Symbol Builder::find_module_symbol(std::string_view name) {
  if (name == "_") {
    return {Space::kRegister, new_register()};
  }
  if (name == "WARP_SZ") {
    return {Space::kRegister, constant(kWarpSize)};
  }
  if (const auto found = globals_.find(name); found != globals_.end()) {
    return {Space::kGlobal, constant(found->second)};
  }
  for (const ptx::Variable& variable : module_.variables) {
    if (variable.name == name && variable.space == Space::kShared) {
      return shared_symbol(variable);
    }
  }
  throw ptx::Error(concat("unknown name ", name));
}

Symbol Builder::shared_symbol(const ptx::Variable& variable) {
  if (variable.size_bytes == 0) {
    return {Space::kShared, dynamic_shared_address_};
  }
  const auto [entry, is_new] = shared_symbols_.try_emplace(variable.name.data());
  if (is_new) {
    entry->second = {Space::kShared, constant(place(variable, program_.shared_bytes))};
  }
  return entry->second;
}

Slot Builder::reserved_shared_memory() {
  static const ptx::Variable reserved{.name = "reserved", .size_bytes = 512, .alignment = 16};
  return shared_symbol(reserved).slot;
}

Slot Builder::constant(std::uint64_t value) {
  const auto [entry, is_new] = constants_.try_emplace(value);
  if (is_new) {
    entry->second = new_constant(value);
  }
  return entry->second;
}

Slot Builder::new_constant(std::uint64_t value) {
  program_.constants.emplace_back().fill(value);
  return {Slot::kConstant, static_cast<std::uint32_t>(program_.constants.size() - 1)};
}

Label Builder::new_label() {
  label_positions_.push_back(0);
  return label_positions_.size() - 1;
}

Label Builder::find_label(std::string_view name) const {
  for (std::size_t depth = scopes_.size(); depth-- > calls_.back().first_scope;) {
    if (const auto found = scopes_[depth].labels.find(name); found != scopes_[depth].labels.end()) {
      return found->second;
    }
  }
  throw ptx::Error(concat("unknown label ", name));
}

const std::vector<ptx::Operand>& Builder::find_branch_targets(std::string_view name) const {
  for (std::size_t depth = scopes_.size(); depth-- > calls_.back().first_scope;) {
    const auto& tables = scopes_[depth].branch_targets;
    if (const auto found = tables.find(name); found != tables.end()) {
      return *found->second;
    }
  }
  throw ptx::Error(concat("unknown branch table ", name));
}

}  // namespace weft::gpusim
