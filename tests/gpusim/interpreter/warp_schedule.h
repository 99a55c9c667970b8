#pragma once

#include <cstdint>

#include "tests/gpusim/common/random.h"

namespace weft::gpusim {

// The seeded choices of one launch. With seed 0, everything runs in its plain order and nothing is delayed.
class WarpSchedule {
 public:
  explicit WarpSchedule(std::uint64_t seed) : state_(seed), is_plain_(seed == 0) {}

  // A number below `count`.
  std::uint32_t choose(std::uint32_t count) { return is_plain_ ? 0 : next_random(state_) % count; }

  // How many turns a block or a warp sits out: mostly none, and at times enough for others to get far ahead.
  std::uint32_t delay() {
    constexpr std::uint32_t kOdds = 4;
    constexpr std::uint32_t kLongestExponent = 5;
    return choose(kOdds) == 1 ? 1U << choose(kLongestExponent) : 0;
  }

 private:
  std::uint64_t state_;
  bool is_plain_;
};

}  // namespace weft::gpusim
