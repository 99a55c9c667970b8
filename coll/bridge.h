#pragma once

#include "coll/team.h"

namespace weft::coll {

// Two disjoint groups, each of which addresses the other: MPI's inter-communicator. The members of both make
// the same collective calls in the same order.
class Bridge {
 public:
  // The root of a collective, as the root's own side names it. The other side names the root's rank.
  static constexpr int kThisProcess = -1;
  static constexpr int kAnotherOfThisSide = -2;

  // The first `first_size` ranks of `whole` are one side, and the rest the other. Neither is empty.
  Bridge(std::unique_ptr<Team> whole, int first_size);

  Team& local() const { return *local_; }
  const std::shared_ptr<const Group>& remote() const { return remote_; }
  // For the program's own tagged messages. Its group is the remote one, and its rank the local.
  const Channel& channel() const { return channel_; }

  // Whether this side's ranks come first in whole().
  bool is_first() const { return whole_->rank() < first_size_; }
  // The team on which its collectives run, once they have been through address().
  Team& whole() const { return *whole_; }
  // Each side's inputs go to the other side's outputs, so nothing is in place, and a root has only one
  // buffer.
  void address(Collective& call) const;

  std::unique_ptr<Bridge> duplicate();
  // As a team's, but gives null for a colour that only one side has.
  Result<std::unique_ptr<Bridge>> split(std::optional<std::int64_t> colour, int key);
  // The side that passes false comes first.
  Result<std::unique_ptr<Team>> merge(bool comes_last);

 private:
  std::unique_ptr<Team> whole_;
  int first_size_;
  std::unique_ptr<Team> local_;
  std::shared_ptr<const Group> remote_;
  Channel channel_;
};

}  // namespace weft::coll
