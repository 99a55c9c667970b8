#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "host/peers/peer.h"

namespace weft {

// Maps ranks to peers.
class Group {
 public:
  Group() = default;
  explicit Group(std::vector<Peer> members) : members_(std::move(members)) {}

  int size() const { return static_cast<int>(members_.size()); }
  Peer operator[](int rank) const { return members_[static_cast<std::size_t>(rank)]; }
  std::span<const Peer> members() const { return members_; }
  std::optional<int> rank_of(Peer peer) const;

  // The members at `ranks`, in that order.
  Group subset(std::span<const int> ranks) const;
  // This group's members, then those of `other` that are new.
  Group merged_with(const Group& other) const;

  bool operator==(const Group&) const = default;

 private:
  std::vector<Peer> members_;
};

}  // namespace weft
