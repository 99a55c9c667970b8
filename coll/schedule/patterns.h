// The parts from which algorithms are built. Each runs among any ranks, on any slices, and may leave messages
// pending. Thakur, Rabenseifner and Gropp, "Optimization of Collective Communication Operations in MPICH"
// (2005), describe most of them.

#pragma once

#include "coll/schedule/ranks.h"
#include "coll/schedule/shape.h"

namespace weft::coll {

inline Ranks all_ranks(const Shape& shape) {
  return Ranks::range(0, shape.size, shape.rank);
}

// What a reduction works on. `incoming` is scratch of the input's size or more, and `result` may be the
// input.
struct Operands {
  Slice input;
  Slice result;
  Slice incoming;
};

void disseminate(Schedule& schedule, const Ranks& ranks);
// Ends at the top once all below it have begun.
void report_up(Schedule& schedule, const Tree& tree);
void broadcast_down(Schedule& schedule, const Tree& tree, Slice data);
// Gives where the subtree's result is: the input in a leaf, and else the result.
Slice reduce_up(Schedule& schedule, const Tree& tree, const Operands& operands);

// These keep the ranks' order, and give all ranks the same bits.
void allreduce_by_doubling(Schedule& schedule, const Ranks& ranks, const Operands& operands);
void allreduce_by_halving(Schedule& schedule, const Ranks& ranks, const Operands& operands,
                          std::size_t element_bytes);
// This gives the same bits too, and needs scratch only for one rank's share.
void allreduce_by_ring(Schedule& schedule, const Ranks& ranks, const Operands& operands,
                       std::size_t element_bytes);

// The share of `whole` that falls to a place, in whole elements. The last may be short or empty.
Slice share_of(Slice whole, int place, int places, std::size_t element_bytes = 1);

// In each round a rank passes on the block that it got last. `block` gives a place's slice.
template <class Block>
void pass_around(Schedule& schedule, const Ranks& ranks, Block block) {
  for (int round = 0; round < ranks.size() - 1; ++round) {
    schedule.receive(ranks.ahead(-1), block(ranks.place_ahead(-round - 1)));
    schedule.send(ranks.ahead(1), block(ranks.place_ahead(-round)));
    schedule.wait();
  }
}

// Place 0 gets the input of each place in `slot(place)`. It leaves no message pending.
template <class Slot>
void gather_inputs(Schedule& schedule, const Ranks& ranks, Slice input, Slot slot) {
  if (ranks.self() == 0) {
    for (int place = 1; place < ranks.size(); ++place) {
      schedule.receive(ranks[place], slot(place));
    }
    schedule.copy(input, slot(0));
  } else {
    schedule.send(ranks[0], input);
  }
  schedule.wait();
}

// The two levels of a team on several nodes. A node's leader is the root if it is there, and else its first
// rank.
class Levels {
 public:
  Levels(const Shape& shape, int root);

  // Starts at the leader.
  const Ranks& node() const { return node_; }
  bool leads() const { return node_.self() == 0; }
  // For a leader. It starts at the root.
  Ranks leaders() const { return Ranks::listed(leaders_, node_[0]).from(root_node_); }
  // The ranks on the node of the leader at that place, starting with it.
  Ranks node_at(int place) const;

 private:
  Ranks members_of(int node, int own_rank) const;

  const Placement& placement_;
  int root_node_;
  std::vector<int> leaders_;  // by node
  Ranks node_;
};

}  // namespace weft::coll
