#include "coll/schedule/ranks.h"

#include <algorithm>
#include <cstdint>

namespace weft::coll {

Ranks Ranks::listed(std::span<const int> ranks, int own_rank) {
  const auto place = std::ranges::find(ranks, own_rank) - ranks.begin();
  return {ranks.data(), 0, static_cast<int>(ranks.size()), static_cast<int>(place)};
}

Tree Tree::knomial(const Ranks& ranks, int radix) {
  Tree tree{ranks, kNoParent, {}, ranks.size()};
  const std::int64_t self = ranks.self();
  for (std::int64_t stride = 1; stride < ranks.size(); stride *= radix) {
    if (const std::int64_t past_parent = self % (stride * radix); past_parent != 0) {
      tree.parent = static_cast<int>(self - past_parent);
      tree.end = static_cast<int>(std::min<std::int64_t>(self + stride, ranks.size()));
      break;
    }
    const std::int64_t end = std::min<std::int64_t>(self + stride * radix, ranks.size());
    for (std::int64_t child = self + stride; child < end; child += stride) {
      tree.children.push_back(static_cast<int>(child));
    }
  }
  return tree;
}

Tree Tree::chain(const Ranks& ranks) {
  Tree tree{ranks, ranks.self() == 0 ? kNoParent : ranks.self() - 1, {}, ranks.size()};
  if (ranks.self() + 1 < ranks.size()) {
    tree.children.push_back(ranks.self() + 1);
  }
  return tree;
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
