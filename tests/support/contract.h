#pragma once

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string_view>

#include "host/base/text.h"

// What the parts of the test transport share.

namespace weft::test {

// The client's half of the contract. Other transports may crash or corrupt data where it is broken.
inline void require(bool condition, std::string_view rule) {
  if (!condition) {
    report(concat("the client of a transport broke a rule: ", rule));
    std::abort();
  }
}

// In polls: mostly none or short, now and then long.
inline std::uint32_t pick_delay(std::mt19937_64& random) {
  if (random() % 2 == 0) {
    return 0;
  }
  const std::uint32_t limit = random() % 16 == 0 ? 200 : 6;
  return static_cast<std::uint32_t>(random() % limit);
}

}  // namespace weft::test
