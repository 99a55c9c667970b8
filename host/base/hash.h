#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

// Every process and build gives the same values, which std::hash does not promise.

// The SplitMix64 finalizer (Steele, Lea and Flood, 2014).
constexpr std::uint64_t scramble(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

constexpr std::uint64_t hash_combine(std::uint64_t seed, std::uint64_t value) {
  return scramble(scramble(seed) ^ value);
}

constexpr std::uint64_t hash_text(std::string_view text) {
  std::uint64_t hash = 0;
  for (const char character : text) {
    hash = hash_combine(hash, static_cast<unsigned char>(character));
  }
  return hash;
}

}  // namespace weft
