#include "tests/gpusim/interpreter/access.h"

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/interpreter/block.h"

namespace weft::gpusim {

using ptx::Space;

void Access::find_window(int lane, std::uint64_t address) {
  if ((address & (bytes_ - 1)) != 0) {
    fail(Fault::kMisalignedAddress, lane, address, "is misaligned");
  }
  const Space space = space_ == Space::kGeneric ? space_of(address) : space_;
  const std::uint64_t base = space_ == Space::kGeneric ? generic_base(space) : 0;
  Block& block = warp_.block();
  Window window;
  std::string_view name;
  lane_stride_ = 0;
  if (space == Space::kShared) {
    window = {base, block.shared_memory().size(), block.shared_memory().data()};
    name = "shared memory";
  } else if (space == Space::kLocal) {
    lane_stride_ = block.launch().program->local_bytes;
    window = {base, lane_stride_, warp_.local_memory(0)};
    name = "local memory";
  } else if (space == Space::kParameter) {
    if (kind_ != kRead) {
      fail(Fault::kIllegalAddress, lane, address, "goes to the kernel's parameters");
    }
    window = {base, block.launch().parameters.size(), block.launch().parameters.data()};
    name = "parameters";
  } else {
    window = block.environment().find_global(address);
  }

  if (!window.holds(address, bytes_)) {
    const std::string why = space == Space::kGlobal
                                ? block.environment().explain(address)
                                : concat("there are ", window.size_bytes, " bytes of ", name);
    fail(Fault::kIllegalAddress, lane, address, concat("is out of bounds: ", why));
  }
  if (space == Space::kGlobal && kind_ == kWrite) {
    warp_.note_global_write();
  }
  base_ = window.base;
  start_limit_ = window.size_bytes - bytes_ + 1;
  data_ = window.data;
}

void Access::fail(Fault::Kind kind, int lane, std::uint64_t address, std::string_view why) const {
  warp_.fail(kind, lane,
             concat(kind_ == kRead ? "read" : "write", " of ", bytes_, " bytes at ", hex(address), ' ', why));
}

bool take_ordering(Translation& translation) {
  translation.take_one_of({"cta", "cluster", "gpu", "sys"});
  translation.take("weak");
  translation.take("mmio");
  return !translation.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}).empty();
}

Instruction& emit_access(Translation& translation, Handler handler, std::size_t address_operand) {
  const ptx::Operand& address = translation.operand(address_operand);
  const Symbol base = address.name.empty() ? Symbol{.slot = translation.constant(0)}
                                           : translation.builder().find_symbol(address.name);
  const Space stated_space = translation.take_space();
  Instruction& instruction = translation.emit(handler, {}, {base.slot});
  instruction.offset = address.number;
  instruction.space = base.space == Space::kRegister ? stated_space : base.space;
  return instruction;
}

}  // namespace weft::gpusim
