#pragma once

#include <cstdint>

namespace weft::gpusim {

// SplitMix64 (Steele, Lea and Flood, 2014).
inline std::uint64_t next_random(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace weft::gpusim
