#include "coll/schedule/ranks.h"

#include <algorithm>

namespace weft::coll {

Ranks Ranks::listed(std::span<const int> ranks, int own_rank) {
  const auto place = std::ranges::find(ranks, own_rank) - ranks.begin();
  return {ranks.data(), 0, static_cast<int>(ranks.size()), static_cast<int>(place)};
}

std::vector<Run> runs_in(std::span<const int> ranks) {
  std::vector<Run> runs;
  int index = 0;
  for (const int rank : ranks) {
    if (runs.empty() || runs.back().rank + runs.back().count != rank) {
      runs.push_back({index, rank, 0});
    }
    ++runs.back().count;
    ++index;
  }
  return runs;
}

}  // namespace weft::coll
