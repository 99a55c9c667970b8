#include "tests/gpusim/interpreter/access.h"

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/interpreter/block.h"

namespace weft::gpusim {

using ptx::Space;

namespace {

template <void (BlockOrder::*kHalf)(std::uint32_t, Reach)>
void half_fence(Warp& warp, const Instruction& instruction, LaneMask) {
  if (BlockOrder* order = warp.block().order()) {
    (order->*kHalf)(warp.thread(0) / kWarpSize, instruction.reach);
  }
}

}  // namespace

void Access::find_window(int lane, std::uint64_t address) {
  if ((address & (bytes_ - 1)) != 0) {
    fail(Fault::kMisalignedAddress, lane, address, "is misaligned");
  }
  const Space space = space_ == Space::kGeneric ? space_of(address) : space_;
  const std::uint64_t base = space_ == Space::kGeneric ? generic_base(space) : 0;
  if (instruction_.is_multicast && space != Space::kGlobal) {
    fail(Fault::kIllegalAddress, lane, address, "is not in global memory");
  }
  leave_window();
  Block& block = warp_.block();
  Window window;
  std::string_view name;
  lane_stride_ = 0;
  if (space == Space::kShared) {
    window = {base, block.shared_memory().size(), block.shared_memory().data()};
    name = "shared memory";
    if (kind_ != kWrite && instruction_.reach != Reach::kWeak && block.order() != nullptr) {
      block.order()->synchronize();
    }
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
    global_ = instruction_.is_multicast ? block.environment().find_replica(address, replica_)
                                        : block.environment().find_global(address);
    window = global_.window;
  }

  if (!window.holds(address, bytes_)) {
    const std::string why = space == Space::kGlobal
                                ? block.environment().explain(address, instruction_.is_multicast)
                                : concat("there are ", window.size_bytes, " bytes of ", name);
    fail(Fault::kIllegalAddress, lane, address, concat("is out of bounds: ", why));
  }
  if (space == Space::kGlobal) {
    enter_global(lane, address);
  }
  base_ = window.base;
  start_limit_ = window.size_bytes - bytes_ + 1;
  data_ = window.data;
}

void Access::enter_global(int lane, std::uint64_t address) {
  Block& block = warp_.block();
  if (kind_ == kWrite) {
    warp_.note_global_write();
  } else if (instruction_.polls) {
    block.launch().spin = {block.index(), warp_.thread(lane), address, instruction_.text};
  }
  if (kind_ == kUpdate && global_.link != Link::kOwn && !block.launch().has_native_atomics) {
    fail(Fault::kNoNativeAtomics, lane, address,
         concat("goes to ", global_.link == Link::kPeer ? "another GPU" : "the host",
                ", but the link has no native atomics"));
  }
  if (block.order() != nullptr) {
    race_check_.emplace(*block.order(), warp_.thread(0) / kWarpSize, instruction_);
  }
}

void Access::leave_window() {
  if (global_.window.size_bytes != 0) {
    Traffic& traffic = warp_.block().launch().traffic[static_cast<std::size_t>(global_.link)];
    const std::uint64_t moved_bytes = replica_ == 0 ? located_ * bytes_ : 0;  // the switch moves the others
    traffic.read_bytes += kind_ != kWrite ? moved_bytes : 0;
    traffic.written_bytes += kind_ != kRead ? moved_bytes : 0;
    global_ = {};
    race_check_.reset();
  }
  located_ = 0;
}

void Access::check(int lane, const void* piece, std::size_t size_bytes, std::uint64_t old_value,
                   std::uint64_t value) {
  const std::uint64_t offset = static_cast<const std::byte*>(piece) - data_;
  const RaceCheck::Piece whole{global_.identity, global_.offset + offset, size_bytes, value};
  try {
    if (kind_ == kRead) {
      race_check_->read(whole);
    } else if (kind_ == kWrite) {
      race_check_->write(whole, old_value);
    } else {
      race_check_->update(whole, old_value);
    }
  } catch (const RaceCheck::Race& race) {
    fail(Fault::kRace, lane, (base_ + offset) & ~(bytes_ - 1), race.what);
  }
}

void Access::fail(Fault::Kind kind, int lane, std::uint64_t address, std::string_view why) const {
  constexpr std::string_view kNames[] = {"read", "write", "read-modify-write"};
  warp_.fail(kind, lane, concat(kNames[kind_], " of ", bytes_, " bytes at ", hex(address), ' ', why));
}

Ordering take_ordering(Translation& translation, Reach plain) {
  translation.take("weak");
  translation.take("mmio");
  const std::string_view scope = translation.take_one_of({"cta", "cluster", "gl", "gpu", "sys"});
  const std::string_view order =
      translation.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"});
  Reach reach = order.empty() && scope.empty() ? plain : Reach::kCard;
  if (scope == "sys" || order == "volatile") {
    reach = Reach::kSystem;
  } else if (scope == "cta") {
    reach = Reach::kBlock;
  }
  const bool does_both = order == "acq_rel" || order == "sc";
  return {reach, does_both || order == "release", does_both || order == "acquire"};
}

void emit_release(Translation& translation, const Ordering& ordering) {
  if (ordering.releases) {
    translation.emit(half_fence<&BlockOrder::release>, {}, {}).reach = ordering.reach;
  }
}

void emit_acquire(Translation& translation, const Ordering& ordering) {
  if (ordering.acquires) {
    translation.emit(half_fence<&BlockOrder::acquire>, {}, {}).reach = ordering.reach;
  }
}

Instruction& emit_access(Translation& translation, Handler handler, std::size_t address_operand,
                         Reach reach) {
  const ptx::Operand& address = translation.operand(address_operand);
  const Symbol base = address.name.empty() ? Symbol{.slot = translation.constant(0)}
                                           : translation.builder().find_symbol(address.name);
  const Space stated_space = translation.take_space();
  Instruction& instruction = translation.emit(handler, {}, {base.slot});
  instruction.reach = reach;
  instruction.offset = address.number;
  instruction.space = base.space == Space::kRegister ? stated_space : base.space;
  return instruction;
}

}  // namespace weft::gpusim
