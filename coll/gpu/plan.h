#pragma once

#include <cstddef>

#include "coll/gpu/kernel_arguments.h"
#include "host/settings/settings.h"

namespace weft::coll::gpu {

// The settings that shape the kernels' work. All ranks have the same.
struct Limits {
  std::size_t one_shot_bytes = 0;  // the largest one-shot call
  std::size_t round_bytes = 0;     // the most that one round of two-shot takes
  int blocks = 0;
  bool spins_on_a_shared_gpu = false;

  static Limits from(const Settings& settings);
};

enum class Algorithm { kOneShot, kTwoShot };

// How one call runs. It depends only on what all ranks know.
struct Plan {
  Algorithm algorithm = Algorithm::kOneShot;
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
  Plan plan(std::size_t size_bytes) const;

 private:
  std::size_t ranks_;
  std::size_t blocks_;
  std::size_t one_shot_bytes_;
  ScratchLayout layout_;
};

bool has_kernel(Reduction reduction);

}  // namespace weft::coll::gpu
