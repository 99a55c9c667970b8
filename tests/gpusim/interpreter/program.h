#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tests/gpusim/common/machine.h"
#include "tests/gpusim/ptx/syntax.h"

namespace weft::gpusim {

using LaneMask = std::uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

// One register of a whole warp. Bits above a value's width mean nothing: each reader takes its own width.
using Row = std::array<std::uint64_t, kWarpSize>;

// Where an instruction finds a row.
struct Slot {
  enum Bank : std::uint8_t { kNone, kRegister, kConstant };

  Bank bank = kNone;
  std::uint32_t index = 0;
};

// The scope of a strong access or a fence.
enum class Reach : std::uint8_t { kWeak, kBlock, kCard, kSystem };

class Warp;
struct Instruction;

// Executes an instruction for the given lanes, of which there is at least one.
using Handler = void (*)(Warp&, const Instruction&, LaneMask);

// One step of the interpreter. A PTX instruction becomes one or a few of these.
struct Instruction {
  static constexpr std::uint32_t kNoTarget = ~std::uint32_t{0};

  Handler run = nullptr;
  Slot guard;
  bool guard_negated = false;
  bool polls = false;  // a memory access that may be waiting for another thread's write
  bool is_noncoherent = false;
  bool is_multicast = false;
  Reach reach = Reach::kWeak;
  ptx::Space space = ptx::Space::kGeneric;
  std::uint32_t target = kNoTarget;
  std::uint64_t offset = 0;
  std::array<Slot, 4> results;
  std::array<Slot, 5> inputs;
  std::string_view text;
};

// A kernel, decoded once, with every call inlined.
struct Program {
  std::string_view name;
  std::vector<Instruction> code;
  std::vector<Row> constants;
  std::uint32_t registers = 0;
  std::size_t local_bytes = 0;
  std::size_t shared_bytes = 0;  // the launch's dynamic shared memory follows these
};

// The addresses of a module's global and constant variables.
using GlobalAddresses = std::unordered_map<std::string_view, std::uint64_t>;

// Throws ptx::Error for an instruction that the simulator does not know.
Program decode(const ptx::Module& module, const ptx::Function& kernel, const GlobalAddresses& globals);

// Adds a variable to the end of a space of `size_bytes`, and returns its offset.
std::size_t place(const ptx::Variable& variable, std::size_t& size_bytes);

// Lets registers that are never live together share a row, so that a warp's state fits the CPU's cache.
void pack_registers(Program& program);

}  // namespace weft::gpusim
