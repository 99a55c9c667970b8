// Barriers, and the instructions that a warp's lanes execute together.

#include <algorithm>

#include "tests/gpusim/interpreter/block.h"
#include "tests/gpusim/interpreter/lanewise.h"
#include "tests/gpusim/interpreter/translation.h"

namespace weft::gpusim {
namespace {

std::uint32_t uniform_input(Warp& warp, const Instruction& instruction, std::size_t index, LaneMask lanes) {
  return warp.input(instruction.inputs[index])[std::countr_zero(lanes)];
}

std::uint32_t barrier_number(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const std::uint32_t barrier = uniform_input(warp, instruction, 0, lanes);
  if (barrier >= kBarriers) {
    warp.fail(Fault::kTrap, std::countr_zero(lanes), "a block has only 16 barriers");
  }
  return barrier;
}

void wait_at_barrier(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.wait_at_barrier({.barrier = barrier_number(warp, instruction, lanes),
                        .threads = uniform_input(warp, instruction, 1, lanes),
                        .lanes = lanes,
                        .in_favor = lanes & true_lanes(warp.input(instruction.inputs[2]))});
}

void arrive_at_barrier(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (warp.gather_all(lanes)) {
    warp.block().arrive(barrier_number(warp, instruction, lanes));
  }
}

void count_votes(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for_each_lane(lanes, [&](int lane) {
    warp.result(instruction.results[0])[lane] = warp.barrier_votes().in_favor;
    warp.result(instruction.results[1])[lane] = warp.barrier_votes().in_favor > 0 ? 1 : 0;
    warp.result(instruction.results[2])[lane] =
        warp.barrier_votes().in_favor == warp.barrier_votes().cast ? 1 : 0;
  });
}

// The first input, in which each lane names its group.
const Row& members_of(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Row& masks = warp.input(instruction.inputs[0]);
  for_each_lane(lanes, [&](int lane) {
    if ((masks[lane] >> lane & 1) == 0) {
      warp.fail(Fault::kTrap, lane, "the thread is not in its own member mask");
    }
  });
  return masks;
}

void synchronize_warp(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.synchronize(lanes, members_of(warp, instruction, lanes));
}

void read_active_mask(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for_each_lane(lanes, [&](int lane) { warp.result(instruction.results[0])[lane] = lanes; });
}

// One lane's view of a warp collective.
struct Member {
  int lane;
  LaneMask group;
  const Row& values;
  Bits first;
  Bits second;
};

struct Outcome {
  Bits value = 0;
  bool predicate = false;
};

template <Outcome (*kOperation)(const Member&)>
void collective(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  lanes = warp.gather(lanes, members_of(warp, instruction, lanes));
  const Row values = warp.input(instruction.inputs[1]);  // a copy, since the result may be the same register
  for_each_lane(lanes, [&](int lane) {
    const auto input = [&](std::size_t index) { return warp.input(instruction.inputs[index])[lane]; };
    const Outcome outcome =
        kOperation({lane, static_cast<LaneMask>(input(0)) & lanes, values, input(2), input(3)});
    warp.result(instruction.results[0])[lane] = outcome.value;
    warp.result(instruction.results[1])[lane] = to_bits(outcome.predicate);
  });
}

enum class Shuffle : std::uint8_t { kUp, kDown, kButterfly, kIndex };

template <Shuffle kMode>
Outcome shuffle(const Member& member) {
  const auto amount = static_cast<int>(member.first & 31);
  const auto segment_mask = static_cast<int>(member.second >> 8 & 31);
  const int segment = member.lane & segment_mask;
  const int bound = segment | (static_cast<int>(member.second & 31) & ~segment_mask);
  int source = segment | (amount & ~segment_mask);
  if constexpr (kMode == Shuffle::kUp) {
    source = member.lane - amount;
  } else if constexpr (kMode == Shuffle::kDown) {
    source = member.lane + amount;
  } else if constexpr (kMode == Shuffle::kButterfly) {
    source = member.lane ^ amount;
  }
  const bool is_in_range = kMode == Shuffle::kUp ? source >= bound : source <= bound;
  return {member.values[is_in_range ? source : member.lane], is_in_range};
}

Outcome ballot(const Member& member) {
  return {true_lanes(member.values) & member.group};
}

Outcome vote_any(const Member& member) {
  return {to_bits(ballot(member).value != 0)};
}

Outcome vote_all(const Member& member) {
  return {to_bits(ballot(member).value == member.group)};
}

Outcome vote_uniform(const Member& member) {
  return {vote_all(member).value | (vote_any(member).value ^ 1)};
}

// `first` masks the bits that count.
Outcome match_any(const Member& member) {
  Bits equal = 0;
  for_each_lane(member.group, [&](int other) {
    equal |= to_bits(((member.values[other] ^ member.values[member.lane]) & member.first) == 0) << other;
  });
  return {equal};
}

Outcome match_all(const Member& member) {
  const bool all_equal = match_any(member).value == member.group;
  return {all_equal ? member.group : 0, all_equal};
}

template <Bits (*kCombine)(Bits, Bits)>
Outcome reduce(const Member& member) {
  Bits total = member.values[std::countr_zero(member.group)];
  for_each_lane(member.group & (member.group - 1),
                [&](int other) { total = kCombine(total, member.values[other]); });
  return {total};
}

template <class T>
Bits smaller(Bits left, Bits right) {
  return from_bits<T>(left) < from_bits<T>(right) ? left : right;
}

template <class T>
Bits larger(Bits left, Bits right) {
  return from_bits<T>(left) > from_bits<T>(right) ? left : right;
}

Handler choose_collective(Translation& translation) {
  struct Variant {
    std::string_view opcode;
    std::string_view mode;
    Handler handler;
  };
  const bool is_signed = translation.type().is_signed();
  const Variant variants[] = {
      {"shfl", "up", collective<shuffle<Shuffle::kUp>>},
      {"shfl", "down", collective<shuffle<Shuffle::kDown>>},
      {"shfl", "bfly", collective<shuffle<Shuffle::kButterfly>>},
      {"shfl", "idx", collective<shuffle<Shuffle::kIndex>>},
      {"vote", "ballot", collective<ballot>},
      {"vote", "any", collective<vote_any>},
      {"vote", "all", collective<vote_all>},
      {"vote", "uni", collective<vote_uniform>},
      {"match", "any", collective<match_any>},
      {"match", "all", collective<match_all>},
      {"redux", "add", collective<reduce<operation::add>>},
      {"redux", "and", collective<reduce<operation::bit_and>>},
      {"redux", "or", collective<reduce<operation::bit_or>>},
      {"redux", "xor", collective<reduce<operation::bit_xor>>},
      {"redux", "min", is_signed ? collective<reduce<smaller<int>>> : collective<reduce<smaller<unsigned>>>},
      {"redux", "max", is_signed ? collective<reduce<larger<int>>> : collective<reduce<larger<unsigned>>>},
  };
  for (const Variant& variant : variants) {
    if (variant.opcode == translation.opcode() && translation.take(variant.mode)) {
      return variant.handler;
    }
  }
  return nullptr;
}

void decode_warp_collective(Translation& translation) {
  const bool is_shuffle = translation.opcode() == "shfl";
  const Slot width_mask = translation.constant(~Bits{0} >> (64 - translation.type().bits));
  const std::vector<ptx::Operand> results = elements_of(translation.operand(0));
  Instruction& instruction = translation.emit(
      choose_collective(translation), translation.result(results.at(0)),
      {translation.input(is_shuffle ? 4 : 2), translation.input(1),
       is_shuffle ? translation.input(2) : width_mask, is_shuffle ? translation.input(3) : width_mask});
  instruction.results[1] =
      results.size() > 1 ? translation.result(results[1]) : translation.builder().new_register();
}

void decode_barrier_reduction(Translation& translation) {
  const bool has_count = translation.operand_count() == 4;
  const Slot threads = has_count ? translation.input(2) : translation.constant(0);
  translation.emit(wait_at_barrier, {},
                   {translation.input(1), threads, translation.input(has_count ? 3 : 2)});
  Instruction& count = translation.emit(count_votes, {}, {});
  std::size_t index = 0;
  for (const std::string_view reduction : {"popc", "or", "and"}) {
    count.results[index++] =
        translation.take(reduction) ? translation.result() : translation.builder().new_register();
  }
}

void decode_barrier(Translation& translation) {
  translation.take("cta");
  translation.take("aligned");
  const Slot zero = translation.constant(0);
  if (translation.take("red")) {
    decode_barrier_reduction(translation);
  } else if (translation.take("arrive")) {
    translation.emit(arrive_at_barrier, {}, {translation.input(0)});
  } else if (!translation.take("sync")) {
    translation.reject();
  } else if (translation.take("warp")) {
    translation.emit(synchronize_warp, {}, {translation.input(0)});
  } else {
    const Slot threads = translation.operand_count() > 1 ? translation.input(1) : zero;
    translation.emit(wait_at_barrier, {}, {translation.input(0), threads, zero});
  }
}

}  // namespace

bool decode_collective(Translation& translation) {
  const std::string_view opcode = translation.opcode();
  if (opcode == "bar" || opcode == "barrier") {
    decode_barrier(translation);
  } else if (opcode == "activemask") {
    translation.emit(read_active_mask, translation.result(), {});
  } else if ((opcode == "shfl" || opcode == "vote" || opcode == "match" || opcode == "redux") &&
             translation.take("sync")) {
    decode_warp_collective(translation);
  } else {
    return false;
  }
  return true;
}

}  // namespace weft::gpusim
