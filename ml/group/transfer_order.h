#pragma once

#include <map>

#include "host/stream/work.h"

namespace weft::ml {

// Messages between two ranks match in the order of their calls, but streams reach them in any order. So an
// exchange starts only after the earlier ones with which it shares a rank and a direction.
class TransferOrder {
 public:
  // Of one direction and rank.
  using Route = std::pair<bool, int>;

  explicit TransferOrder(const Lane& lane) : lane_(lane) {}

  // For work that runs once. The caller holds the lane's lock, and this outlives the work's start.
  std::unique_ptr<stream::Work> in_turn(std::unique_ptr<stream::Work> work, std::span<const Route> routes);

 private:
  class Turn;

  struct Counts {
    std::uint64_t queued = 0;
    std::uint64_t started = 0;
  };

  const Lane& lane_;
  std::map<Route, Counts> counts_;
};

}  // namespace weft::ml
