// Linear-scan allocation (Poletto and Sarkar, 1999) over the instructions in their written order.

#include <algorithm>

#include "tests/gpusim/interpreter/program.h"

namespace weft::gpusim {
namespace {

struct Lifetime {
  bool is_used = false;
  bool is_block_local = false;  // written first, and used only in that basic block
  std::uint32_t first = 0;
  std::uint32_t last = 0;
};

// Calls visit(slot, is_overwritten) for each register of an instruction, reads first.
template <class Visitor>
void for_each_register(Instruction& instruction, Visitor visit) {
  const auto visit_register = [&](Slot& slot, bool is_overwritten) {
    if (slot.bank == Slot::kRegister) {
      visit(slot, is_overwritten);
    }
  };
  visit_register(instruction.guard, false);
  for (Slot& slot : instruction.inputs) {
    visit_register(slot, false);
  }
  for (Slot& slot : instruction.results) {
    visit_register(slot, instruction.guard.bank == Slot::kNone);
  }
}

std::vector<Lifetime> find_lifetimes(Program& program) {
  std::vector<bool> is_target(program.code.size());
  for (const Instruction& instruction : program.code) {
    if (instruction.target != Instruction::kNoTarget) {
      is_target[instruction.target] = true;
    }
  }
  std::vector<Lifetime> lifetimes(program.registers);
  std::uint32_t block_start = 0;
  for (std::uint32_t position = 0; position < program.code.size(); ++position) {
    block_start = is_target[position] ? position : block_start;
    for_each_register(program.code[position], [&](const Slot& slot, bool is_overwritten) {
      Lifetime& lifetime = lifetimes[slot.index];
      if (!lifetime.is_used) {
        lifetime = {.is_used = true, .is_block_local = is_overwritten, .first = position};
      }
      lifetime.last = position;
      lifetime.is_block_local &= lifetime.first >= block_start;
    });
  }
  return lifetimes;
}

// A value may travel along a backward branch, so its register is kept through every loop that it touches.
void extend_through_loops(const Program& program, std::vector<Lifetime>& lifetimes) {
  const auto size = static_cast<std::uint32_t>(program.code.size());
  std::vector<std::uint32_t> loop_first(size);
  std::vector<std::uint32_t> loop_last(size);
  for (std::uint32_t end = size; end > 0;) {
    const std::uint32_t last = end - 1;
    std::uint32_t first = last;
    for (std::uint32_t position = end; position-- > first;) {
      first = std::min(first, program.code[position].target);
    }
    std::fill(loop_first.begin() + first, loop_first.begin() + end, first);
    std::fill(loop_last.begin() + first, loop_last.begin() + end, last);
    end = first;
  }
  for (Lifetime& lifetime : lifetimes) {
    if (!lifetime.is_block_local) {
      lifetime.first = loop_first[lifetime.first];
      lifetime.last = loop_last[lifetime.last];
    }
  }
}

}  // namespace

void pack_registers(Program& program) {
  std::vector<Lifetime> lifetimes = find_lifetimes(program);
  extend_through_loops(program, lifetimes);

  std::vector<std::vector<std::uint32_t>> starting(program.code.size());
  std::vector<std::vector<std::uint32_t>> ending(program.code.size());
  for (std::uint32_t index = 0; index < lifetimes.size(); ++index) {
    if (lifetimes[index].is_used) {
      starting[lifetimes[index].first].push_back(index);
      ending[lifetimes[index].last].push_back(index);
    }
  }

  std::vector<std::uint32_t> row_of(lifetimes.size());
  std::vector<std::uint32_t> free_rows;
  program.registers = 0;
  for (std::size_t position = 0; position < program.code.size(); ++position) {
    for (const std::uint32_t index : starting[position]) {
      if (free_rows.empty()) {
        free_rows.push_back(program.registers++);
      }
      row_of[index] = free_rows.back();
      free_rows.pop_back();
    }
    for_each_register(program.code[position], [&](Slot& slot, bool) { slot.index = row_of[slot.index]; });
    for (const std::uint32_t index : ending[position]) {
      free_rows.push_back(row_of[index]);
    }
  }
}

}  // namespace weft::gpusim
