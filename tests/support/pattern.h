#pragma once

#include <cstdint>
#include <string>

#include "host/base/hash.h"
#include "host/memory/buffer.h"

namespace weft::test {

// Bytes that differ from those of any other seed, and from themselves shifted.
inline std::string pattern(std::size_t size_bytes, std::uint64_t seed) {
  std::string bytes(round_up(size_bytes, sizeof(std::uint64_t)), '\0');
  std::uint64_t word = scramble(seed);
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(word)) {
    std::memcpy(bytes.data() + offset, &word, sizeof(word));
    word = word * 6364136223846793005 + 1;
  }
  bytes.resize(size_bytes);
  return bytes;
}

inline Buffer buffer_of(const std::string& bytes) {
  return Buffer::host(bytes.data(), bytes.size());
}

}  // namespace weft::test
