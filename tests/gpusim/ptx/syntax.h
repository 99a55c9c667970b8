#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <unordered_map>
#include <vector>

// PTX as it is written. Every view points into the module's text, which must outlive it.
namespace weft::gpusim::ptx {

// Text that is no PTX, or PTX that the simulator does not know.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Space : std::uint8_t { kGeneric, kRegister, kGlobal, kShared, kLocal, kParameter };

struct Type {
  enum Kind : std::uint8_t { kBits, kUnsigned, kSigned, kFloat, kBfloat, kPredicate };

  Kind kind = kBits;
  int bits = 0;
  bool is_pair = false;  // two values in one register, as in f16x2

  bool is_signed() const { return kind == kSigned; }
  bool is_floating() const { return kind == kFloat || kind == kBfloat; }
  int bytes() const { return (is_pair ? 2 : 1) * bits / 8; }
};

// Both take a word without its dot. Constant memory is global memory here.
std::optional<Type> find_type(std::string_view word);
std::optional<Space> find_space(std::string_view word);

struct Operand {
  enum Kind : std::uint8_t {
    kValue,   // a name, a number, or their sum; brackets around an address are dropped
    kDouble,  // a literal that an f32 instruction must narrow first
    kList,    // {a, b} or (a, b) or a|b
  };

  Kind kind = kValue;
  bool negated = false;
  std::string_view name;
  std::uint64_t number = 0;
  std::vector<Operand> items;
};

struct Variable {
  std::string_view name;
  Space space = Space::kRegister;
  Type type;
  bool is_managed = false;
  bool is_range = false;       // %r<8> declares %r0 to %r7
  std::size_t size_bytes = 0;  // 0 for an array without a size
  std::size_t alignment = 1;
  std::vector<Operand> initial_values;
};

struct Statement {
  enum Kind : std::uint8_t { kInstruction, kLabel, kBranchTargets, kDeclaration, kScope };

  Kind kind = kInstruction;
  std::string_view text;
  std::string_view name;  // the label, or the opcode with its modifiers
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  std::vector<Variable> variables;
  std::vector<Statement> children;
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::optional<std::uint64_t> most_threads;  // from __launch_bounds__
  std::string_view body;                      // parsed on first use; empty if the function is only declared
};

struct Module {
  std::vector<Variable> variables;
  std::unordered_map<std::string_view, Function> functions;
};

}  // namespace weft::gpusim::ptx
