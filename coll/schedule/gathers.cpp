// Gathers, scatters and all-gathers.

#include <algorithm>

#include "coll/schedule/algorithms.h"
#include "coll/schedule/patterns.h"

namespace weft::coll {
namespace {

using enum Tree::Form;

void flat_gather(Schedule& schedule, const Shape& shape) {
  if (shape.rank != shape.root) {
    schedule.send(shape.root, shape.input());
    return;
  }
  const Ranks ranks = all_ranks(shape);
  for (int distance = 1; distance < shape.size; ++distance) {
    schedule.receive(ranks.ahead(distance), shape.output_block(ranks.ahead(distance)));
  }
  schedule.copy(shape.input(), shape.output_block(shape.rank));
}

void flat_scatter(Schedule& schedule, const Shape& shape) {
  if (shape.rank != shape.root) {
    schedule.receive(shape.root, shape.output());
    return;
  }
  const Ranks ranks = all_ranks(shape);
  for (int distance = 1; distance < shape.size; ++distance) {
    schedule.send(ranks.ahead(distance), shape.input_block(ranks.ahead(distance)));
  }
  schedule.copy(shape.input_block(shape.rank), shape.output());
}

// ---- Along a tree

// The ranks whose blocks pass through this one: itself, and then each child's in turn.
struct Subtree {
  // A message to or from a parent or a child. Its index counts from this rank.
  struct Link {
    int rank;
    Run run;
  };

  // The list starts with the child.
  void add_child(std::span<const int> below) {
    for (Run run : runs_in(below)) {
      run.index += static_cast<int>(ranks.size());
      downwards.push_back({below.front(), run});
    }
    ranks.insert(ranks.end(), below.begin(), below.end());
  }

  std::vector<Link> upwards() const {
    std::vector<Link> links;
    for (const Run& run : parent == Tree::kNoParent ? std::vector<Run>() : runs_in(ranks)) {
      links.push_back({parent, run});
    }
    return links;
  }

  int parent = Tree::kNoParent;
  std::vector<int> ranks;
  std::vector<Link> downwards;
};

void append_ranks(std::vector<int>& list, const Ranks& ranks, int begin, int end) {
  for (int place = begin; place < end; ++place) {
    list.push_back(ranks[place]);
  }
}

// `append(list, begin, end)` adds the ranks that those places stand for.
template <class Append>
void add_links(Subtree& subtree, const Tree& tree, Append append) {
  if (tree.parent != Tree::kNoParent) {
    subtree.parent = tree.ranks[tree.parent];
  }
  for (std::size_t index = 0; index < tree.children.size(); ++index) {
    std::vector<int> below;
    append(below, tree.children[index],
           index + 1 < tree.children.size() ? tree.children[index + 1] : tree.end);
    subtree.add_child(below);
  }
}

Subtree subtree_in(const Shape& shape, const Tree& tree) {
  Subtree subtree{.ranks = {shape.rank}};
  add_links(subtree, tree,
            [&](std::vector<int>& list, int begin, int end) { append_ranks(list, tree.ranks, begin, end); });
  return subtree;
}

Subtree binomial_subtree(const Shape& shape) {
  return subtree_in(shape, shape.tree(kBinomial, all_ranks(shape).from(shape.root)));
}

void append_nodes(std::vector<int>& list, const Levels& levels, int begin, int end) {
  for (int place = begin; place < end; ++place) {
    const Ranks node = levels.node_at(place);
    append_ranks(list, node, 0, node.size());
  }
}

Subtree leaders_subtree(const Shape& shape) {
  const Levels levels(shape, shape.root);
  Subtree subtree = subtree_in(shape, shape.tree(kFlat, levels.node()));
  if (levels.leads()) {
    // A tree would take long blocks over several links.
    add_links(subtree, shape.tree(shape.is_long() ? kFlat : shape.form_across(kBinomial), levels.leaders()),
              [&](std::vector<int>& list, int begin, int end) { append_nodes(list, levels, begin, end); });
  }
  return subtree;
}

// Where a rank other than the root holds its subtree's blocks. A leaf needs no more than its own buffer.
Slice holder_for(Schedule& schedule, const Shape& shape, const Subtree& subtree, Slice own) {
  const bool needs_scratch = shape.rank != shape.root && subtree.ranks.size() > 1;
  return needs_scratch ? schedule.scratch(subtree.ranks.size() * shape.size_bytes) : own;
}

Slice blocks_in(Slice holder, const Shape& shape, const Run& run) {
  return holder.part(static_cast<std::size_t>(run.index) * shape.size_bytes,
                     static_cast<std::size_t>(run.count) * shape.size_bytes);
}

template <Subtree (*kSubtree)(const Shape&)>
void tree_gather(Schedule& schedule, const Shape& shape) {
  const Subtree subtree = kSubtree(shape);
  const Slice holder = holder_for(schedule, shape, subtree, shape.input());
  const auto place_of = [&](const Run& run) {
    return shape.rank == shape.root ? shape.output_block(run.rank, run.count) : blocks_in(holder, shape, run);
  };
  for (const auto& [child, run] : subtree.downwards) {
    schedule.receive(child, place_of(run));
  }
  schedule.copy(shape.input(), place_of({0, shape.rank, 1}));
  schedule.wait();
  for (const auto& [parent, run] : subtree.upwards()) {
    schedule.send(parent, place_of(run));
  }
}

template <Subtree (*kSubtree)(const Shape&)>
void tree_scatter(Schedule& schedule, const Shape& shape) {
  const Subtree subtree = kSubtree(shape);
  const Slice holder = holder_for(schedule, shape, subtree, shape.output());
  const auto place_of = [&](const Run& run) {
    return shape.rank == shape.root ? shape.input_block(run.rank, run.count) : blocks_in(holder, shape, run);
  };
  for (const auto& [parent, run] : subtree.upwards()) {
    schedule.receive(parent, place_of(run));
  }
  schedule.wait();
  for (const auto& [child, run] : subtree.downwards) {
    schedule.send(child, place_of(run));
  }
  schedule.copy(place_of({0, shape.rank, 1}), shape.output());
}

// ---- All-gathers

void flat_allgather(Schedule& schedule, const Shape& shape) {
  const Ranks ranks = all_ranks(shape);
  for (int distance = 1; distance < shape.size; ++distance) {
    schedule.receive(ranks.ahead(-distance), shape.output_block(ranks.ahead(-distance)));
    schedule.send(ranks.ahead(distance), shape.input());
    schedule.wait_now_and_then(distance);
  }
  schedule.copy(shape.input(), shape.output_block(shape.rank));
}

void ring_allgather(Schedule& schedule, const Shape& shape) {
  schedule.copy(shape.input(), shape.output_block(shape.rank));
  pass_around(schedule, all_ranks(shape), [&](int rank) { return shape.output_block(rank); });
}

// Bruck's, with every block in its final place: after each round a rank has those of twice as many places
// ahead. `append(list, place)` adds the numbers of a place's blocks, and `slice_of` finds a run of them.
template <class Append, class SliceOf>
void double_blocks(Schedule& schedule, const Ranks& ranks, Append append, SliceOf slice_of) {
  const auto runs_from = [&](int distance, int count) {
    std::vector<int> list;
    for (int step = 0; step < count; ++step) {
      append(list, ranks.place_ahead(distance + step));
    }
    return runs_in(list);
  };
  for (int distance = 1; distance < ranks.size(); distance *= 2) {
    const int count = std::min(distance, ranks.size() - distance);
    for (const Run& run : runs_from(distance, count)) {
      schedule.receive(ranks.ahead(distance), slice_of(run));
    }
    for (const Run& run : runs_from(0, count)) {
      schedule.send(ranks.ahead(-distance), slice_of(run));
    }
    schedule.wait();
  }
}

void append_place(std::vector<int>& list, int place) {
  list.push_back(place);
}

void bruck_allgather(Schedule& schedule, const Shape& shape) {
  schedule.copy(shape.input(), shape.output_block(shape.rank));
  double_blocks(schedule, all_ranks(shape), append_place,
                [&](const Run& run) { return shape.output_block(run.rank, run.count); });
}

void leaders_allgather(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, 0);
  const Ranks& node = levels.node();
  gather_inputs(schedule, node, shape.input(), [&](int place) { return shape.output_block(node[place]); });
  if (levels.leads()) {
    double_blocks(
        schedule, levels.leaders(),
        [&](std::vector<int>& list, int place) { append_nodes(list, levels, place, place + 1); },
        [&](const Run& run) { return shape.output_block(run.rank, run.count); });
  }
  broadcast_down(schedule, shape.tree(kBinomial, node), shape.output());
}

// Uneven blocks may lie anywhere, so they travel packed, node after node.
void leaders_allgatherv(Schedule& schedule, const Shape& shape) {
  const Slice packed = schedule.scratch(shape.whole_bytes());
  std::vector<Slice> slots(static_cast<std::size_t>(shape.size));  // by rank
  std::vector<std::size_t> starts = {0};                           // by node, and then the end
  for (const std::vector<int>& members : shape.placement->members) {
    std::size_t offset = starts.back();
    for (const int rank : members) {
      slots[rank] = packed.part(offset, shape.output_block(rank).size);
      offset += slots[rank].size;
    }
    starts.push_back(offset);
  }

  const Levels levels(shape, 0);
  const Ranks& node = levels.node();
  // MPI lets an input be shorter than its block, and no stale scratch may fill the rest.
  const Slice own = shape.output_block(shape.rank);
  schedule.copy(shape.input(), own);
  gather_inputs(schedule, node, own, [&](int place) { return slots[node[place]]; });
  if (levels.leads()) {
    double_blocks(schedule, levels.leaders(), append_place, [&](const Run& nodes) {
      return packed.part(starts[nodes.rank], starts[nodes.rank + nodes.count] - starts[nodes.rank]);
    });
  }
  broadcast_down(schedule, shape.tree(kBinomial, node), packed);
  for (int rank = 0; rank < shape.size; ++rank) {
    if (rank != shape.rank) {
      schedule.copy(slots[rank], shape.output_block(rank));
    }
  }
}

// It needs no scratch, but a message for each block.
void relayed_allgatherv(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, 0);
  const Ranks& node = levels.node();
  const Slice own = shape.output_block(shape.rank);
  schedule.copy(shape.input(), own);
  gather_inputs(schedule, node, own, [&](int place) { return shape.output_block(node[place]); });
  for (int distance = 1; levels.leads() && distance < shape.placement->node_count(); ++distance) {
    const Ranks leaders = levels.leaders();
    const Ranks behind = levels.node_at(leaders.place_ahead(-distance));
    for (int place = 0; place < behind.size(); ++place) {
      schedule.receive(behind[0], shape.output_block(behind[place]));
    }
    for (int place = 0; place < node.size(); ++place) {
      schedule.send(leaders.ahead(distance), shape.output_block(node[place]));
    }
    schedule.wait();
  }
  const Tree within = shape.tree(kBinomial, node);
  for (int rank = 0; rank < shape.size; ++rank) {
    broadcast_down(schedule, within, shape.output_block(rank));
    schedule.wait();
  }
}

constexpr Algorithm kRelayedAllgatherv{Collective::Kind::kAllgatherv, "messages, leaders block by block",
                                       relayed_allgatherv, Algorithm::kNodes};

using enum Collective::Kind;

constexpr Algorithm kAlgorithms[] = {
    {kGather, "messages, flat", flat_gather},
    {kGather, "messages, binomial", tree_gather<binomial_subtree>, Algorithm::kSmallWhole},
    {kGather, "messages, leaders", tree_gather<leaders_subtree>, Algorithm::kSmallWhole | Algorithm::kNodes},
    {kScatter, "messages, flat", flat_scatter},
    {kScatter, "messages, binomial", tree_scatter<binomial_subtree>, Algorithm::kSmallWhole},
    {kScatter, "messages, leaders", tree_scatter<leaders_subtree>,
     Algorithm::kSmallWhole | Algorithm::kNodes},
    {kAllgather, "messages, ring", ring_allgather},
    {kAllgather, "messages, flat", flat_allgather},
    {kAllgather, "messages, bruck", bruck_allgather},
    {kAllgather, "messages, leaders", leaders_allgather, Algorithm::kNodes},
    {kGatherv, "messages, flat", flat_gather},
    {kScatterv, "messages, flat", flat_scatter},
    {kAllgatherv, "messages, ring", ring_allgather},
    {kAllgatherv, "messages, flat", flat_allgather},
    {kAllgatherv, "messages, leaders", leaders_allgatherv, Algorithm::kSmallWhole | Algorithm::kNodes},
};

}  // namespace

const Algorithm& long_allgatherv_among_clients() {
  return kRelayedAllgatherv;
}

std::span<const Algorithm> gather_algorithms() {
  return kAlgorithms;
}

}  // namespace weft::coll
