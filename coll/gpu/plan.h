#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "coll/collective.h"
#include "coll/gpu/kernel_arguments.h"
#include "host/settings/settings.h"

namespace weft::coll::gpu {

// The second to the fifth are in the order of WEFT_GPU_ALGORITHM's choices.
enum class Algorithm { kPackets, kOneShot, kTwoShot, kRing, kSwitch, kDirect, kBundle };
constexpr std::size_t kAlgorithmCount = 7;

// Whether the ranks may each work on a slice of the whole, and pass their results on.
constexpr bool is_divided(Collective::Kind kind) {
  using enum Collective::Kind;
  return kind == kAllreduce || kind == kReduce || kind == kBroadcast;
}

// For the largest part of an all-to-all whose ranks have not told each other their sizes.
constexpr std::size_t kUnknownBytes = std::size_t{1} << 40;

// Such as "GPU kernel, ring".
std::string_view path_name(Algorithm algorithm, bool is_stepwise = false);

// The settings that shape the kernels' work. All ranks have the same.
struct Limits {
  std::size_t packet_bytes = 0;    // the largest part that goes as packets
  std::size_t one_shot_bytes = 0;  // the largest call that goes in one shot, if it could be divided
  std::size_t round_bytes = 0;     // the most that one round takes
  int blocks = 0;
  std::optional<Algorithm> forced;  // never the switch, which a team may not get
  bool wants_switch = false;
  bool spins_on_a_shared_gpu = false;

  static Limits from(const Settings& settings);
};

// How one call runs. It depends only on what all ranks know.
struct Plan {
  Algorithm algorithm = Algorithm::kPackets;
  unsigned int blocks = 0;
  std::uint32_t steps = 0;
  std::uint32_t chunk_shift = 0;
};

// One team's division of its scratch and of its calls among blocks.
class Planner {
 public:
  // `multiprocessors` is the least that any rank has: blocks that wait for each other must all be resident.
  Planner(const Limits& limits, int ranks, int multiprocessors);

  // Its offsets and size depend on the limits alone, so a scratch area can pass from team to team.
  const ScratchLayout& layout() const { return layout_; }
  void use_switch() { has_switch_ = true; }
  // `largest_bytes` is the most that any rank has for another.
  Plan plan(const Collective& call, std::size_t largest_bytes) const;
  // Whether the call is better off with no scratch, if the ranks can map each other's buffers.
  bool prefers_direct(const Collective& call, std::size_t largest_bytes) const;
  Plan plan_direct(const Collective& call, std::size_t largest_bytes) const;
  std::size_t most_packet_bytes() const;

 private:
  Plan divide(Algorithm algorithm, Collective::Kind kind, std::size_t largest_bytes) const;
  Algorithm choose(const Collective& call, std::size_t largest_bytes) const;

  Limits limits_;
  std::size_t ranks_;
  std::size_t blocks_;
  ScratchLayout layout_;
  bool has_switch_ = false;
};

}  // namespace weft::coll::gpu
