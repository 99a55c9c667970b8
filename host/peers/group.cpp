#include "host/peers/group.h"

#include <algorithm>
#include <unordered_set>

namespace weft {

std::optional<int> Group::rank_of(Peer peer) const {
  const auto found = std::find(members_.begin(), members_.end(), peer);
  if (found == members_.end()) {
    return std::nullopt;
  }
  return static_cast<int>(found - members_.begin());
}

Group Group::subset(std::span<const int> ranks) const {
  std::vector<Peer> chosen;
  chosen.reserve(ranks.size());
  for (const int rank : ranks) {
    chosen.push_back((*this)[rank]);
  }
  return Group(std::move(chosen));
}

Group Group::merged_with(const Group& other) const {
  const std::unordered_set<Peer> present(members_.begin(), members_.end());
  std::vector<Peer> merged = members_;
  std::copy_if(other.members_.begin(), other.members_.end(), std::back_inserter(merged),
               [&](Peer peer) { return !present.contains(peer); });
  return Group(std::move(merged));
}

}  // namespace weft
