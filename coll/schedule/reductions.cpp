// Allreduces, reduces and reduce-scatters.

#include <algorithm>

#include "coll/schedule/algorithms.h"
#include "coll/schedule/segments.h"

namespace weft::coll {
namespace {

using enum Tree::Form;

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
  allreduce_through(schedule, shape, shape.tree(kBinomial, all_ranks(shape)),
                    [&](const Operands& top) { schedule.copy(top.input, top.result); });
}

void allreduce_among_leaders(Schedule& schedule, const Shape& shape, const Levels& levels,
                             const Operands& operands) {
  if (shape.placement->clients && !shape.is_long()) {
    const Tree across = shape.tree(shape.form_across(kBinomial), levels.leaders());
    const Slice so_far = reduce_up(schedule, across, operands);
    if (across.parent == Tree::kNoParent) {
      schedule.copy(so_far, operands.result);
    }
    schedule.wait();
    broadcast_down(schedule, across, operands.result);
  } else if (shape.is_long() || shape.size_bytes >= shape.segment_bytes / 8) {
    allreduce_by_halving(schedule, levels.leaders(), operands, shape.element_bytes);
  } else {
    allreduce_by_doubling(schedule, levels.leaders(), operands);
  }
}

void leaders_allreduce(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, 0);
  allreduce_through(schedule, shape, shape.tree(kBinomial, levels.node()),
                    [&](const Operands& top) { allreduce_among_leaders(schedule, shape, levels, top); });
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
template <Tree::Form kForm>
void tree_reduce(Schedule& schedule, const Shape& shape) {
  const int top = shape.commutes ? shape.root : 0;
  const Tree trees[] = {shape.tree(kForm, all_ranks(shape).from(top))};
  reduce_through(schedule, shape, trees, top);
}

void leaders_reduce(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, shape.root);
  const Tree trees[] = {shape.tree(kBinomial, levels.node()),
                        shape.tree(shape.form_across(kBinomial), levels.leaders())};
  reduce_through(schedule, shape, std::span(trees).first(levels.leads() ? 2 : 1), shape.root);
}

// ---- Reduce-scatter

// The part of a rank's share that lies in one segment of the input. It may be empty.
struct Portion {
  Portion(const Shape& shape, int owner, Slice segment, Slice sums) {
    const Slice share = shape.share(owner, shape.size);
    if (const Slice common = share.within(segment); common.size != 0) {
      in_sums = sums.part(common.offset - segment.offset, common.size);
      in_output = shape.output().part(common.offset - share.offset, common.size);
    }
  }

  Slice in_sums;    // which holds that segment's sums
  Slice in_output;  // of the owner
};

// An allreduce of each segment, of which a rank keeps its own part.
void doubling_reduce_scatter(Schedule& schedule, const Shape& shape) {
  const Slice incoming = scratch_segment(schedule, shape);
  const Slice sums = scratch_segment(schedule, shape);
  for_each_piece(shape.size_bytes, shape.segment(), [&](std::size_t offset, std::size_t length) {
    const Slice input = shape.input().part(offset, length);
    allreduce_by_doubling(schedule, all_ranks(shape), {input, sums.part(0, length), incoming});
    schedule.wait();
    const Portion own(shape, shape.rank, input, sums);
    schedule.copy(own.in_sums, own.in_output);
  });
}

// The leader gives each rank of its node that rank's part of a segment's sums.
void deal_out(Schedule& schedule, const Shape& shape, const Ranks& node, Slice segment, Slice sums) {
  const Portion own(shape, shape.rank, segment, sums);
  if (node.self() != 0) {
    if (own.in_output.size != 0) {
      schedule.receive(node[0], own.in_output);
    }
    return;
  }
  for (int place = 1; place < node.size(); ++place) {
    if (const Portion theirs(shape, node[place], segment, sums); theirs.in_sums.size != 0) {
      schedule.send(node[place], theirs.in_sums);
    }
  }
  schedule.copy(own.in_sums, own.in_output);
}

void leaders_reduce_scatter(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, 0);
  const Tree within = shape.tree(kBinomial, levels.node());
  const Slice incoming = scratch_segment(schedule, shape, 2);
  const Slice room = scratch_segment(schedule, shape, 2);
  for_each_piece(shape.size_bytes, shape.segment(2), [&](std::size_t offset, std::size_t length) {
    const Slice input = shape.input().part(offset, length);
    const Slice sums = room.part(0, length);
    const Slice so_far = reduce_up(schedule, within, {input, sums, incoming});
    if (levels.leads()) {
      allreduce_among_leaders(schedule, shape, levels, {so_far, sums, incoming});
    }
    schedule.wait();
    deal_out(schedule, shape, levels.node(), input, sums);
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

using enum Collective::Kind;

constexpr Algorithm kAlgorithms[] = {
    {kAllreduce, "messages, doubling", doubling_allreduce},
    {kAllreduce, "messages, halving", halving_allreduce},
    {kAllreduce, "messages, ring", ring_allreduce, Algorithm::kCommuting},
    {kAllreduce, "messages, binomial", tree_allreduce},
    {kAllreduce, "messages, leaders", leaders_allreduce,
     Algorithm::kCommutingOrRankOrder | Algorithm::kNodes},
    {kReduce, "messages, binomial", tree_reduce<kBinomial>},
    {kReduce, "messages, knomial", tree_reduce<kQuadnomial>},
    {kReduce, "messages, flat", tree_reduce<kFlat>},
    {kReduce, "messages, chain", tree_reduce<kChain>},
    {kReduce, "messages, leaders", leaders_reduce, Algorithm::kCommuting | Algorithm::kNodes},
    {kReduceScatter, "messages, doubling", doubling_reduce_scatter},
    {kReduceScatter, "messages, pairwise", pairwise_reduce_scatter, Algorithm::kCommuting},
    {kReduceScatter, "messages, ring", ring_reduce_scatter, Algorithm::kCommuting},
    {kReduceScatter, "messages, leaders", leaders_reduce_scatter,
     Algorithm::kCommutingOrRankOrder | Algorithm::kNodes},
};

}  // namespace

std::span<const Algorithm> reduction_algorithms() {
  return kAlgorithms;
}

}  // namespace weft::coll
