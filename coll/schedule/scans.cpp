// Inclusive and exclusive scans.

#include "coll/schedule/algorithms.h"
#include "coll/schedule/segments.h"

namespace weft::coll {
namespace {

using enum Collective::Kind;

// Hillis and Steele's. After each round a place's sum reaches twice as far back. `running` takes the sum with
// the place's own input, and may be that input. For an inclusive scan it is the result.
void scan_by_doubling(Schedule& schedule, const Ranks& ranks, const Operands& operands, Slice running,
                      bool is_exclusive) {
  const Slice incoming = operands.incoming.part(0, operands.input.size);
  Slice so_far = operands.input;
  for (int distance = 1; distance < ranks.size(); distance *= 2) {
    if (ranks.self() + distance < ranks.size()) {
      schedule.send(ranks.ahead(distance), so_far);
    }
    if (ranks.self() < distance) {
      continue;
    }
    schedule.receive(ranks.ahead(-distance), incoming);
    schedule.wait();
    schedule.reduce(incoming, so_far, running);
    so_far = running;
    if (is_exclusive && distance == 1) {
      schedule.copy(incoming, operands.result);
    } else if (is_exclusive) {
      schedule.reduce(incoming, operands.result, operands.result);
    }
  }
  if (!is_exclusive) {
    schedule.copy(so_far, operands.result);
  }
}

void doubling_scan(Schedule& schedule, const Shape& shape) {
  const bool is_exclusive = shape.kind == kExscan;
  const Slice room = scratch_segment(schedule, shape);
  const Slice partial = is_exclusive ? scratch_segment(schedule, shape) : Slice();
  for_each_segment(shape, 1, room, [&](const Operands& operands) {
    const Slice running = is_exclusive ? partial.part(0, operands.input.size) : operands.result;
    scan_by_doubling(schedule, all_ranks(shape), operands, running, is_exclusive);
  });
}

void chain_scan(Schedule& schedule, const Shape& shape) {
  const bool is_exclusive = shape.kind == kExscan;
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

// The leaders scan their nodes' totals. Each then puts the sum of the earlier nodes in front of its own
// input, and a scan within the node carries that to the others.
void leaders_scan(Schedule& schedule, const Shape& shape) {
  const bool is_exclusive = shape.kind == kExscan;
  const Levels levels(shape, 0);
  const Tree within = shape.tree(Tree::Form::kBinomial, levels.node());
  const Slice room = scratch_segment(schedule, shape);
  const Slice partial_room = scratch_segment(schedule, shape);
  const Slice earlier_room = levels.leads() ? scratch_segment(schedule, shape) : Slice();
  for_each_segment(shape, 1, room, [&](Operands operands) {
    const Slice partial = partial_room.part(0, operands.input.size);
    const Slice earlier = earlier_room.part(0, operands.input.size);
    const Slice total = reduce_up(schedule, within, {operands.input, partial, room});
    if (levels.leads()) {
      scan_by_doubling(schedule, levels.leaders(), {total, earlier, room}, partial, true);
    }
    if (levels.leads() && shape.rank != 0) {
      schedule.wait();
      schedule.reduce(earlier, operands.input, partial);
      operands.input = partial;
      if (is_exclusive) {
        schedule.copy(earlier, operands.result);
      }
    }
    scan_by_doubling(schedule, levels.node(), operands, is_exclusive ? partial : operands.result,
                     is_exclusive);
  });
}

constexpr Algorithm kAlgorithms[] = {
    {kScan, "messages, doubling", doubling_scan},
    {kScan, "messages, chain", chain_scan},
    {kScan, "messages, leaders", leaders_scan, Algorithm::kRankOrder | Algorithm::kNodes},
    {kExscan, "messages, doubling", doubling_scan},
    {kExscan, "messages, chain", chain_scan},
    {kExscan, "messages, leaders", leaders_scan, Algorithm::kRankOrder | Algorithm::kNodes},
};

}  // namespace

std::span<const Algorithm> scan_algorithms() {
  return kAlgorithms;
}

}  // namespace weft::coll
