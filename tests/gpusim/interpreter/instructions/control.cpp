// Branches, calls and the ends of threads.

#include "tests/gpusim/interpreter/device_library.h"
#include "tests/gpusim/interpreter/lanewise.h"
#include "tests/gpusim/interpreter/translation.h"

namespace weft::gpusim {
namespace {

void branch(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.jump(lanes, instruction.target);
}

void exit_lanes(Warp& warp, const Instruction&, LaneMask lanes) {
  warp.exit(lanes);
}

void trap(Warp& warp, const Instruction&, LaneMask lanes) {
  warp.fail(Fault::kTrap, std::countr_zero(lanes), "the kernel trapped");
}

// A sleep may be as short as zero. The scheduler sleeps when the whole kernel waits.
void nanosleep(Warp& warp, const Instruction&, LaneMask) {
  warp.note_sleep();
}

bool is_equal(std::uint32_t left, std::uint32_t right) {
  return left == right;
}

void emit_branch_if(Translation& translation, Slot condition, bool negated, Label label) {
  Instruction& instruction = translation.emit(branch, {}, {});
  instruction.guard = condition;
  instruction.guard_negated = negated;
  instruction.target = label;
}

// For instructions whose steps have guards of their own.
void with_guard_as_branch(Translation& translation, void (*decode_steps)(Translation&)) {
  Builder& builder = translation.builder();
  const Label end = builder.new_label();
  if (const auto guard = translation.take_guard()) {
    emit_branch_if(translation, builder.find_symbol(guard->name).slot, !guard->negated, end);
  }
  decode_steps(translation);
  builder.place_label(end);
}

void decode_indexed_branch(Translation& translation) {
  Builder& builder = translation.builder();
  const std::vector<ptx::Operand>& targets = builder.find_branch_targets(translation.operand(1).name);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const Slot is_chosen =
        translation.compute(kLanewise<is_equal>, {translation.input(0), translation.constant(index)});
    emit_branch_if(translation, is_chosen, false, builder.find_label(targets[index].name));
  }
  translation.emit(trap, {}, {});
}

void decode_call(Translation& translation) {
  const std::vector<ptx::Operand> none;
  const std::size_t callee = translation.operand(0).kind == ptx::Operand::kList ? 1 : 0;
  const std::string_view name = translation.operand(callee).name;
  const auto& results = callee == 1 ? translation.operand(0).items : none;
  const auto& arguments =
      callee + 1 < translation.operand_count() ? translation.operand(callee + 1).items : none;
  if (!translation.builder().inline_call(name, results, arguments)) {
    emit_library_call(translation, name, results, arguments);
  }
}

}  // namespace

bool decode_control(Translation& translation) {
  const std::string_view opcode = translation.opcode();
  if (opcode == "bra") {
    translation.emit(branch, {}, {}).target = translation.builder().find_label(translation.operand(0).name);
  } else if (opcode == "brx" && translation.take("idx")) {
    with_guard_as_branch(translation, decode_indexed_branch);
  } else if (opcode == "call") {
    with_guard_as_branch(translation, decode_call);
  } else if (opcode == "ret") {
    translation.emit(branch, {}, {}).target = translation.builder().return_label();
  } else if (opcode == "exit") {
    translation.emit(exit_lanes, {}, {});
  } else if (opcode == "trap") {
    translation.emit(trap, {}, {});
  } else if (opcode == "nanosleep") {
    translation.emit(nanosleep, {}, {});
  } else {
    return false;
  }
  translation.take("uni");
  return true;
}

}  // namespace weft::gpusim
