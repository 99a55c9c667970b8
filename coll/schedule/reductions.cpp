// All that combines. Each works through its data in segments, which bounds the scratch.

#include <algorithm>

#include "coll/schedule/algorithms.h"
#include "coll/schedule/patterns.h"

namespace weft::coll {
namespace {

Slice scratch_segment(Schedule& schedule, const Shape& shape, std::size_t multiple = 1) {
  return schedule.scratch(std::min(shape.size_bytes, shape.segment(multiple)));
}

// Calls `write(operands)` for each segment, with the result in the output.
template <class Write>
void for_each_segment(const Shape& shape, std::size_t multiple, Slice incoming, Write write) {
  for_each_piece(shape.size_bytes, shape.segment(multiple), [&](std::size_t offset, std::size_t length) {
    write(Operands{shape.input().part(offset, length), shape.output().part(offset, length), incoming});
  });
}

// ---- Allreduce

void doubling_allreduce(Schedule& schedule, const Shape& shape) {
  for_each_segment(shape, 2, scratch_segment(schedule, shape, 2), [&](const Operands& operands) {
    allreduce_by_doubling(schedule, all_ranks(shape), operands);
  });
}

void halving_allreduce(Schedule& schedule, const Shape& shape) {
  for_each_segment(shape, 4, scratch_segment(schedule, shape, 4), [&](const Operands& operands) {
    allreduce_by_halving(schedule, all_ranks(shape), operands, shape.element_bytes);
  });
}

void ring_allreduce(Schedule& schedule, const Shape& shape) {
  const auto ranks = static_cast<std::size_t>(shape.size);
  const Slice largest = shape.input().clipped(0, shape.segment(ranks));
  const Slice incoming = schedule.scratch(share_of(largest, 0, shape.size, shape.element_bytes).size);
  for_each_segment(shape, ranks, incoming, [&](const Operands& operands) {
    allreduce_by_ring(schedule, all_ranks(shape), operands, shape.element_bytes);
  });
}

// Up the tree, through `at_the_top(result so far, operands)`, and down again.
template <class AtTheTop>
void allreduce_through(Schedule& schedule, const Shape& shape, const Tree& tree, AtTheTop at_the_top) {
  for_each_segment(shape, 4, scratch_segment(schedule, shape, 4), [&](const Operands& operands) {
    const Slice so_far = reduce_up(schedule, tree, operands);
    if (tree.parent == Tree::kNoParent) {
      at_the_top(Operands{so_far, operands.result, operands.incoming});
    }
    schedule.wait();
    broadcast_down(schedule, tree, operands.result);
  });
}

void tree_allreduce(Schedule& schedule, const Shape& shape) {
  allreduce_through(schedule, shape, Tree::binomial(all_ranks(shape)),
                    [&](const Operands& top) { schedule.copy(top.input, top.result); });
}

void leaders_allreduce(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, 0);
  allreduce_through(schedule, shape, Tree::binomial(levels.node()), [&](const Operands& top) {
    if (shape.size_bytes >= shape.segment_bytes / 8) {
      allreduce_by_halving(schedule, levels.leaders(), top, shape.element_bytes);
    } else {
      allreduce_by_doubling(schedule, levels.leaders(), top);
    }
  });
}

// ---- Reduce

// Up each tree in turn, and from the top of the last, whose rank is `top`, to the root.
void reduce_through(Schedule& schedule, const Shape& shape, std::span<const Tree> trees, int top) {
  const bool combines = std::ranges::any_of(trees, [](const Tree& tree) { return !tree.children.empty(); });
  const bool is_root = shape.rank == shape.root;
  const Slice incoming = combines ? scratch_segment(schedule, shape) : Slice();
  const Slice partial = combines && !is_root ? scratch_segment(schedule, shape) : Slice();
  for_each_segment(shape, 1, incoming, [&](const Operands& operands) {
    const Slice result = is_root ? operands.result : partial.part(0, operands.input.size);
    Slice so_far = operands.input;
    for (const Tree& tree : trees) {
      so_far = reduce_up(schedule, tree, {so_far, result, incoming});
    }
    if (shape.rank == top && is_root) {
      schedule.copy(so_far, result);
    } else if (shape.rank == top) {
      schedule.send(shape.root, so_far);
    } else if (is_root) {
      schedule.wait();
      schedule.receive(top, result);
    }
  });
}

// Only a tree from rank 0 keeps the ranks' order.
template <MakeTree kTree>
void tree_reduce(Schedule& schedule, const Shape& shape) {
  const int top = shape.commutes ? shape.root : 0;
  const Tree trees[] = {kTree(all_ranks(shape).from(top))};
  reduce_through(schedule, shape, trees, top);
}

void leaders_reduce(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, shape.root);
  const Tree trees[] = {Tree::binomial(levels.node()), Tree::binomial(levels.leaders())};
  reduce_through(schedule, shape, std::span(trees).first(levels.leads() ? 2 : 1), shape.root);
}

// ---- Reduce-scatter

// An allreduce of each segment, of which a rank keeps its own part.
void doubling_reduce_scatter(Schedule& schedule, const Shape& shape) {
  const Slice incoming = scratch_segment(schedule, shape);
  const Slice sums = scratch_segment(schedule, shape);
  const Slice own = shape.share(shape.rank, shape.size);
  for_each_piece(shape.size_bytes, shape.segment(), [&](std::size_t offset, std::size_t length) {
    const Slice input = shape.input().part(offset, length);
    allreduce_by_doubling(schedule, all_ranks(shape), {input, sums.part(0, length), incoming});
    schedule.wait();
    if (const Slice kept = own.within(input); kept.size != 0) {
      schedule.copy(sums.part(kept.offset - offset, kept.size),
                    shape.output().part(kept.offset - own.offset, kept.size));
    }
  });
}

// Calls `write(piece_of, result)` for the first segment of all shares, then for the second, and so on.
template <class Write>
void for_each_layer(const Shape& shape, Write write) {
  std::size_t largest = 0;
  for (int owner = 0; owner < shape.size; ++owner) {
    largest = std::max(largest, shape.share(owner, shape.size).size);
  }
  for_each_piece(largest, shape.segment(), [&](std::size_t offset, std::size_t length) {
    write([&](int owner) { return shape.share(owner, shape.size).clipped(offset, length); },
          shape.output().clipped(offset, length));
  });
}

void pairwise_reduce_scatter(Schedule& schedule, const Shape& shape) {
  const Ranks ranks = all_ranks(shape);
  const Slice room = schedule.scratch(std::min(shape.output_bytes, shape.segment()));
  for_each_layer(shape, [&](auto piece_of, Slice result) {
    const Slice incoming = room.part(0, result.size);
    Slice so_far = piece_of(shape.rank);
    for (int distance = 1; distance < shape.size; ++distance) {
      schedule.receive(ranks.ahead(-distance), incoming);
      schedule.send(ranks.ahead(distance), piece_of(ranks.ahead(distance)));
      schedule.wait();
      schedule.reduce(incoming, so_far, result);
      so_far = result;
    }
    schedule.copy(so_far, result);
  });
}

void ring_reduce_scatter(Schedule& schedule, const Shape& shape) {
  const Ranks ranks = all_ranks(shape);
  const Slice room = scratch_segment(schedule, shape);
  const Slice partial = scratch_segment(schedule, shape);
  for_each_layer(shape, [&](auto piece_of, Slice result) {
    Slice so_far = piece_of(ranks.ahead(-1));
    for (int round = 0; round < shape.size - 1; ++round) {
      const Slice mine = piece_of(ranks.ahead(-round - 2));
      schedule.receive(ranks.ahead(-1), room.part(0, mine.size));
      schedule.send(ranks.ahead(1), so_far);
      schedule.wait();
      so_far = round == shape.size - 2 ? result : partial.part(0, mine.size);
      schedule.reduce(room.part(0, mine.size), mine, so_far);
    }
    schedule.copy(so_far, result);
  });
}

// ---- Scans

// Hillis and Steele's. After each round a rank's sum reaches twice as far back.
void doubling_scan(Schedule& schedule, const Shape& shape) {
  const bool is_exclusive = shape.kind == Collective::Kind::kExscan;
  const Slice room = scratch_segment(schedule, shape);
  const Slice partial = is_exclusive ? scratch_segment(schedule, shape) : Slice();
  for_each_segment(shape, 1, room, [&](const Operands& operands) {
    const Slice incoming = room.part(0, operands.input.size);
    const Slice inclusive = is_exclusive ? partial.part(0, incoming.size) : operands.result;
    Slice so_far = operands.input;
    for (int distance = 1; distance < shape.size; distance *= 2) {
      if (shape.rank + distance < shape.size) {
        schedule.send(shape.rank + distance, so_far);
      }
      if (shape.rank < distance) {
        continue;
      }
      schedule.receive(shape.rank - distance, incoming);
      schedule.wait();
      schedule.reduce(incoming, so_far, inclusive);
      so_far = inclusive;
      if (is_exclusive && distance == 1) {
        schedule.copy(incoming, operands.result);
      } else if (is_exclusive) {
        schedule.reduce(incoming, operands.result, operands.result);
      }
    }
    if (!is_exclusive) {
      schedule.copy(so_far, operands.result);
    }
  });
}

void chain_scan(Schedule& schedule, const Shape& shape) {
  const bool is_exclusive = shape.kind == Collective::Kind::kExscan;
  const bool is_last = shape.rank == shape.size - 1;
  const Slice room = scratch_segment(schedule, shape);
  const Slice partial = is_exclusive ? scratch_segment(schedule, shape) : Slice();
  for_each_segment(shape, 1, room, [&](const Operands& operands) {
    const Slice incoming = room.part(0, operands.input.size);
    Slice so_far = operands.input;
    if (shape.rank != 0) {
      schedule.receive(shape.rank - 1, incoming);
      schedule.wait();
      so_far = is_exclusive ? partial.part(0, incoming.size) : operands.result;
      if (!is_exclusive || !is_last) {
        schedule.reduce(incoming, operands.input, so_far);
      }
    }
    if (!is_last) {
      schedule.send(shape.rank + 1, so_far);
    }
    if (!is_exclusive || shape.rank != 0) {
      schedule.copy(is_exclusive ? incoming : so_far, operands.result);
    }
  });
}

using enum Collective::Kind;

constexpr Algorithm kAlgorithms[] = {
    {kAllreduce, "messages, doubling", doubling_allreduce},
    {kAllreduce, "messages, halving", halving_allreduce},
    {kAllreduce, "messages, ring", ring_allreduce, Algorithm::kCommuting},
    {kAllreduce, "messages, binomial", tree_allreduce},
    {kAllreduce, "messages, leaders", leaders_allreduce, Algorithm::kCommuting | Algorithm::kNodes},
    {kReduce, "messages, binomial", tree_reduce<Tree::binomial>},
    {kReduce, "messages, knomial", tree_reduce<Tree::quadnomial>},
    {kReduce, "messages, flat", tree_reduce<Tree::flat>},
    {kReduce, "messages, chain", tree_reduce<Tree::chain>},
    {kReduce, "messages, leaders", leaders_reduce, Algorithm::kCommuting | Algorithm::kNodes},
    {kReduceScatter, "messages, doubling", doubling_reduce_scatter},
    {kReduceScatter, "messages, pairwise", pairwise_reduce_scatter, Algorithm::kCommuting},
    {kReduceScatter, "messages, ring", ring_reduce_scatter, Algorithm::kCommuting},
    {kScan, "messages, doubling", doubling_scan},
    {kScan, "messages, chain", chain_scan},
    {kExscan, "messages, doubling", doubling_scan},
    {kExscan, "messages, chain", chain_scan},
};

}  // namespace

std::span<const Algorithm> reduction_algorithms() {
  return kAlgorithms;
}

}  // namespace weft::coll
