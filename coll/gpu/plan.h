#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "coll/collective.h"
#include "coll/gpu/kernel_arguments.h"
#include "host/settings/settings.h"

namespace weft::coll::gpu {

// After the first, in the order of WEFT_GPU_ALGORITHM's choices.
enum class Algorithm { kPackets, kOneShot, kTwoShot, kRing };
constexpr std::size_t kAlgorithmCount = 4;

// Such as "GPU kernel, ring".
std::string_view path_name(Algorithm algorithm, bool is_stepwise = false);

// The settings that shape the kernels' work. All ranks have the same.
struct Limits {
  std::size_t packet_bytes = 0;    // the largest part that goes as packets
  std::size_t one_shot_bytes = 0;  // the largest call that goes in one shot, if it could be divided
  std::size_t round_bytes = 0;     // the most that one round takes
  int blocks = 0;
  std::optional<Algorithm> forced;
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
  // `largest_bytes` is the most that any rank has for another.
  Plan plan(const Collective& call, std::size_t largest_bytes) const;

 private:
  Algorithm choose(const Collective& call, std::size_t largest_bytes) const;

  Limits limits_;
  std::size_t ranks_;
  std::size_t blocks_;
  ScratchLayout layout_;
};

}  // namespace weft::coll::gpu
