// mov, selp, and the special registers.

#include <chrono>

#include "tests/gpusim/interpreter/block.h"
#include "tests/gpusim/interpreter/lanewise.h"
#include "tests/gpusim/interpreter/translation.h"

namespace weft::gpusim {
namespace {

using Reader = Bits (*)(const Warp& warp, int lane, int axis);

Bits coordinate(Bits index, const Extent& extent, int axis) {
  for (int lower = 0; lower < axis; ++lower) {
    index /= extent[lower];
  }
  return index < extent[axis] ? index : index % extent[axis];
}

// The simulated clock ticks once a nanosecond.
Bits nanoseconds(const Warp&, int, int) {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct SpecialRegister {
  std::string_view name;
  bool varies_by_lane;
  Reader read;
};

constexpr SpecialRegister kSpecialRegisters[] = {
    {"%tid", true,
     [](const Warp& warp, int lane, int axis) {
       return coordinate(warp.thread(lane), warp.block().launch().block, axis);
     }},
    {"%ctaid", false,
     [](const Warp& warp, int, int axis) {
       return coordinate(warp.block().index(), warp.block().launch().grid, axis);
     }},
    {"%ntid", false,
     [](const Warp& warp, int, int axis) -> Bits { return warp.block().launch().block[axis]; }},
    {"%nctaid", false,
     [](const Warp& warp, int, int axis) -> Bits { return warp.block().launch().grid[axis]; }},
    {"%laneid", true, [](const Warp&, int lane, int) -> Bits { return lane; }},
    {"%warpid", false, [](const Warp& warp, int, int) -> Bits { return warp.thread(0) / kWarpSize; }},
    {"%smid", false,
     [](const Warp& warp, int, int) { return warp.block().index() % warp.block().launch().multiprocessors; }},
    {"%nsmid", false,
     [](const Warp& warp, int, int) -> Bits { return warp.block().launch().multiprocessors; }},
    {"%lanemask_eq", true, [](const Warp&, int lane, int) { return Bits{1} << lane; }},
    {"%lanemask_lt", true, [](const Warp&, int lane, int) { return (Bits{1} << lane) - 1; }},
    {"%lanemask_le", true, [](const Warp&, int lane, int) { return (Bits{2} << lane) - 1; }},
    {"%lanemask_ge", true, [](const Warp&, int lane, int) { return ~Bits{0} << lane; }},
    {"%lanemask_gt", true, [](const Warp&, int lane, int) { return ~Bits{1} << lane; }},
    {"%dynamic_smem_size", false,
     [](const Warp& warp, int, int) -> Bits { return warp.block().launch().dynamic_shared_bytes; }},
    // Cooperative groups find the grid's barrier here.
    {"%envreg1", false,
     [](const Warp& warp, int, int) { return warp.block().launch().grid_workspace >> 32; }},
    {"%envreg2", false, [](const Warp& warp, int, int) { return warp.block().launch().grid_workspace; }},
    {"%clock", false, nanoseconds},
    {"%clock64", false, nanoseconds},
    {"%globaltimer", false, nanoseconds},
};

void read_special(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const SpecialRegister& special = kSpecialRegisters[warp.input(instruction.inputs[0])[0]];
  const auto axis = static_cast<int>(warp.input(instruction.inputs[1])[0]);
  Row& result = warp.result(instruction.results[0]);
  if (special.varies_by_lane) {
    for_each_lane(lanes, [&](int lane) { result[lane] = special.read(warp, lane, axis); });
    return;
  }
  const Bits value = special.read(warp, 0, axis);
  for_each_lane(lanes, [&](int lane) { result[lane] = value; });
  if (special.read == nanoseconds) {
    warp.note_poll(0);  // a loop that watches the clock is waiting
  }
}

bool decode_special(Translation& translation) {
  std::string_view name = translation.operand(1).name;
  if (name == "%reserved_smem_offset_1") {
    translation.emit(kLanewise<operation::copy>, translation.result(),
                     {translation.builder().reserved_shared_memory()});
    return true;
  }
  int axis = 0;
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    axis = name.back() - 'x';
    name.remove_suffix(2);
  }
  for (std::size_t index = 0; index < std::size(kSpecialRegisters); ++index) {
    if (kSpecialRegisters[index].name == name) {
      translation.emit(read_special, translation.result(),
                       {translation.constant(index), translation.constant(axis)});
      return true;
    }
  }
  return false;
}

void decode_unpack(Translation& translation, const std::vector<ptx::Operand>& parts) {
  const Slot whole = translation.input(1);
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Slot below = translation.constant(index * translation.type().bits / parts.size());
    translation.emit(kLanewise<operation::drop_low_bits>, translation.result(parts[index]), {whole, below});
  }
}

void decode_pack(Translation& translation, const std::vector<ptx::Operand>& parts) {
  Slot packed = translation.input(parts[0]);
  for (std::size_t index = 1; index < parts.size(); ++index) {
    const Slot below = translation.constant(index * translation.type().bits / parts.size());
    const Slot result =
        index + 1 == parts.size() ? translation.result() : translation.builder().new_register();
    translation.emit(kLanewise<operation::concatenate>, result,
                     {packed, translation.input(parts[index]), below});
    packed = result;
  }
}

}  // namespace

bool decode_move(Translation& translation) {
  if (translation.opcode() == "selp") {
    translation.emit(kLanewise<operation::select>, translation.result(),
                     {translation.input(1), translation.input(2), translation.input(3)});
    return true;
  }
  if (translation.opcode() != "mov") {
    return false;
  }
  if (translation.operand(0).items.size() > 1) {
    decode_unpack(translation, translation.operand(0).items);
  } else if (translation.operand(1).items.size() > 1) {
    decode_pack(translation, translation.operand(1).items);
  } else if (!decode_special(translation)) {
    translation.emit(kLanewise<operation::copy>, translation.result(), {translation.input(1)});
  }
  return true;
}

}  // namespace weft::gpusim
