// Barriers and broadcasts.

#include <algorithm>

#include "coll/schedule/algorithms.h"
#include "coll/schedule/patterns.h"

namespace weft::coll {
namespace {

using enum Tree::Form;

void dissemination_barrier(Schedule& schedule, const Shape& shape) {
  disseminate(schedule, all_ranks(shape));
}

void tree_barrier(Schedule& schedule, const Shape& shape) {
  const Tree tree = shape.tree(kQuadnomial, all_ranks(shape));
  report_up(schedule, tree);
  broadcast_down(schedule, tree, {});
}

void leaders_barrier(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, 0);
  const Tree within = shape.tree(kQuadnomial, levels.node());
  report_up(schedule, within);
  if (levels.leads() && shape.placement->clients) {
    const Tree across = shape.tree(shape.form_across(kBinomial), levels.leaders());
    report_up(schedule, across);
    broadcast_down(schedule, across, {});
  } else if (levels.leads()) {
    disseminate(schedule, levels.leaders());
  }
  broadcast_down(schedule, within, {});
}

template <Tree::Form kForm>
void tree_broadcast(Schedule& schedule, const Shape& shape) {
  broadcast_down(schedule, shape.tree(kForm, all_ranks(shape).from(shape.root)), shape.output());
}

void chain_broadcast(Schedule& schedule, const Shape& shape) {
  const Tree chain = shape.tree(kChain, all_ranks(shape).from(shape.root));
  for_each_piece(shape.size_bytes, shape.segment(), [&](std::size_t offset, std::size_t length) {
    broadcast_down(schedule, chain, shape.output().part(offset, length));
  });
}

// Van de Geijn's: the root scatters shares to the others, which pass them around a ring of their own.
void scatter_ring_broadcast(Schedule& schedule, const Shape& shape) {
  const Ranks all = all_ranks(shape).from(shape.root);
  std::vector<int> others;
  for (int place = 1; place < all.size(); ++place) {
    others.push_back(all[place]);
  }
  const auto share = [&](int place) { return share_of(shape.output(), place, shape.size - 1); };
  if (shape.rank == shape.root) {
    for (int place = 0; place < shape.size - 1; ++place) {
      schedule.send(all[place + 1], share(place));
    }
    return;
  }
  const Ranks ring = Ranks::listed(others, shape.rank);
  schedule.receive(shape.root, share(ring.self()));
  schedule.wait();
  pass_around(schedule, ring, share);
}

// A node spreads one segment while its leader gets the next.
void leaders_broadcast(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, shape.root);
  const bool fills_a_chain = shape.size_bytes / shape.segment() >= shape.placement->members.size();
  const Tree across = shape.tree(shape.form_across(fills_a_chain ? kChain : kBinomial), levels.leaders());
  const Tree within = shape.tree(kBinomial, levels.node());
  for_each_piece(shape.size_bytes, shape.segment(), [&](std::size_t offset, std::size_t length) {
    if (levels.leads()) {
      broadcast_down(schedule, across, shape.output().part(offset, length));
    }
    broadcast_down(schedule, within, shape.output().part(offset, length));
  });
}

using enum Collective::Kind;

constexpr Algorithm kAlgorithms[] = {
    {kBarrier, "messages, dissemination", dissemination_barrier},
    {kBarrier, "messages, knomial", tree_barrier},
    {kBarrier, "messages, leaders", leaders_barrier, Algorithm::kNodes},
    {kBroadcast, "messages, binomial", tree_broadcast<kBinomial>},
    {kBroadcast, "messages, knomial", tree_broadcast<kQuadnomial>},
    {kBroadcast, "messages, flat", tree_broadcast<kFlat>},
    {kBroadcast, "messages, chain", chain_broadcast},
    {kBroadcast, "messages, scatter-ring", scatter_ring_broadcast},
    {kBroadcast, "messages, leaders", leaders_broadcast, Algorithm::kNodes},
};

}  // namespace

std::span<const Algorithm> broadcast_algorithms() {
  return kAlgorithms;
}

}  // namespace weft::coll
