#pragma once

#include <optional>
#include <span>
#include <vector>

#include "coll/collective.h"
#include "coll/schedule/schedule.h"
#include "coll/schedule/tree.h"
#include "host/base/bytes.h"

namespace weft::coll {

// Which ranks of a team share a node. Nodes are in the order of their first ranks.
struct Placement {
  // `nodes` has a number for each rank, which is equal for those that share a node.
  explicit Placement(std::span<const std::uint64_t> nodes);

  // The thresholds that the clients have agreed on.
  struct Clients {
    std::size_t most_short_bytes = 0;
    int most_linear = 0;
  };

  int node_count() const { return static_cast<int>(members.size()); }
  int node_at(int rank) const { return node_of[static_cast<std::size_t>(rank)]; }
  // With itself.
  const std::vector<int>& neighbours_of(int rank) const {
    return members[static_cast<std::size_t>(node_at(rank))];
  }
  std::vector<int> first_ranks() const;

  std::vector<std::vector<int>> members;  // by node
  std::vector<int> node_of;               // by rank
  std::size_t most_on_a_node = 0;
  bool is_in_rank_order = true;    // each node's ranks are consecutive
  std::optional<Clients> clients;  // if its nodes stand for the clients of a joined job
  mutable TreeCache trees;         // a team writes one schedule at a time
};

// All that an algorithm may depend on. Its choice depends only on what is the same in all ranks.
struct Shape {
  // An algorithm's scratch is at most this many segments, or elements if those are larger.
  static constexpr std::size_t kMostScratchSegments = 4;

  static Shape of(const Collective& call, int rank, const Placement& placement, std::size_t segment_bytes);

  // ---- The same in all ranks

  Collective::Kind kind = Collective::Kind::kBarrier;
  int size = 1;
  int root = 0;
  int border = 0;
  std::size_t size_bytes = 0;
  std::size_t element_bytes = 1;
  std::size_t widening = 1;                // of the call's sizes, to give these
  std::size_t segment_bytes = 512 * kKiB;  // the unit of pipelines
  bool commutes = true;
  bool swaps = false;
  const Placement* placement = nullptr;

  // ---- This rank's

  int rank = 0;
  std::size_t input_bytes = 0;
  std::size_t output_bytes = 0;
  const Blocks* blocks = nullptr;

  bool operator==(const Shape&) const = default;

  // A buffer that holds one rank's data.
  Slice input() const {
    return has_blocks(kind) ? input_block(0) : Slice{Slice::Area::kInput, 0, input_bytes};
  }
  Slice output() const {
    return has_blocks(kind) ? output_block(0) : Slice{Slice::Area::kOutput, 0, output_bytes};
  }
  // Of a buffer that holds something for each partner. Only those of equal size can be taken together.
  Slice input_block(int partner, int count = 1) const;
  Slice output_block(int partner, int count = 1) const;
  // The ranks, or those of the other group.
  int partners() const;
  // A rank's share of the input of a reduce-scatter among `ranks`.
  Slice share(int owner, int ranks) const;
  // Of whole elements, and at least one.
  std::size_t segment(std::size_t multiple = 1) const;
  // All ranks' blocks together, in a kind where every rank knows that.
  std::size_t whole_bytes() const;
  // The tree among leaders. The clients' thresholds take the place of the usual one.
  Tree::Form form_across(Tree::Form usual) const;
  // Whether it runs between clients, and is above their crossover.
  bool is_long() const { return placement->clients && size_bytes > placement->clients->most_short_bytes; }
  Tree tree(Tree::Form form, const Ranks& ranks) const { return placement->trees.tree(form, ranks); }
};

// Calls `visit(offset, length)` for pieces of that size, and once for no bytes.
template <class Visit>
void for_each_piece(std::size_t size_bytes, std::size_t piece_bytes, Visit visit) {
  std::size_t offset = 0;
  do {
    visit(offset, std::min(piece_bytes, size_bytes - offset));
    offset += piece_bytes;
  } while (offset < size_bytes);
}

}  // namespace weft::coll
