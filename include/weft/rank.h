#pragma once

#include <compare>

namespace weft {

// A place in a team, from 0 to one less than its size.
struct Rank {
  int value = 0;

  auto operator<=>(const Rank&) const = default;
};

}  // namespace weft
