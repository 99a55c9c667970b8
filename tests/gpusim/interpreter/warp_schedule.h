#pragma once

#include <cstdint>

namespace weft::gpusim {

// The seeded choices of one launch. With seed 0, everything runs in its plain order and nothing is delayed.
class WarpSchedule {
 public:
  explicit WarpSchedule(std::uint64_t seed) : state_(seed), is_plain_(seed == 0) {}

  // A number below `count`.
  std::uint32_t choose(std::uint32_t count) { return is_plain_ ? 0 : next() % count; }

  // How many turns a block or a warp sits out: mostly none, and at times enough for others to get far ahead.
  std::uint32_t delay() {
    constexpr std::uint32_t kOdds = 4;
    constexpr std::uint32_t kLongestExponent = 5;
    return choose(kOdds) == 1 ? 1U << choose(kLongestExponent) : 0;
  }

 private:
  // SplitMix64 (Steele, Lea and Flood, 2014).
  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  std::uint64_t state_;
  bool is_plain_;
};

}  // namespace weft::gpusim
