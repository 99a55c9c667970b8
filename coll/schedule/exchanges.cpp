// All-to-alls, and exchanges with neighbours.

#include <algorithm>

#include "coll/schedule/algorithms.h"
#include "coll/schedule/patterns.h"

namespace weft::coll {
namespace {

// In round r, the ranks whose sum is r modulo their number swap their blocks through the scratch.
void swap_in_place(Schedule& schedule, const Shape& shape) {
  std::size_t largest = 0;
  for (int partner = 0; partner < shape.size; ++partner) {
    largest = std::max(largest, shape.output_block(partner).size);
  }
  const Slice outgoing = schedule.scratch(std::min(largest, shape.segment()));
  const Slice incoming = schedule.scratch(outgoing.size);
  for (int round = 0; round < shape.size; ++round) {
    const int partner = (round - shape.rank + shape.size) % shape.size;
    const Slice block = shape.output_block(partner);
    if (partner == shape.rank) {
      continue;
    }
    for_each_piece(block.size, shape.segment(), [&](std::size_t offset, std::size_t length) {
      schedule.copy(block.part(offset, length), outgoing.part(0, length));
      schedule.receive(partner, incoming.part(0, length));
      schedule.send(partner, outgoing.part(0, length));
      schedule.wait();
      schedule.copy(incoming.part(0, length), block.part(offset, length));
    });
  }
}

template <bool kInTurn>
void direct_alltoall(Schedule& schedule, const Shape& shape) {
  if (shape.swaps) {
    swap_in_place(schedule, shape);
    return;
  }
  const Ranks ranks = all_ranks(shape);
  for (int distance = 1; distance < shape.size; ++distance) {
    schedule.receive(ranks.ahead(-distance), shape.output_block(ranks.ahead(-distance)));
    schedule.send(ranks.ahead(distance), shape.input_block(ranks.ahead(distance)));
    if (kInTurn) {
      schedule.wait();
    } else {
      schedule.wait_now_and_then(distance);
    }
  }
  schedule.copy(shape.input_block(shape.rank), shape.output_block(shape.rank));
}

// Bruck's. A block that has d ranks to go makes a hop for each bit of d.
void bruck_alltoall(Schedule& schedule, const Shape& shape) {
  const Ranks ranks = all_ranks(shape);
  const std::size_t block_bytes = shape.input_block(0).size;
  const auto blocks = [&](Slice whole, int first, int count) {
    return whole.part(static_cast<std::size_t>(first) * block_bytes,
                      static_cast<std::size_t>(count) * block_bytes);
  };
  const Slice held = schedule.scratch(shape.size_bytes);  // by d
  const Slice outgoing = schedule.scratch(static_cast<std::size_t>(shape.size / 2) * block_bytes);
  const Slice incoming = schedule.scratch(outgoing.size);

  const int rest = shape.size - shape.rank;
  schedule.copy(shape.input_block(shape.rank, rest), blocks(held, 0, rest));
  schedule.copy(shape.input_block(0, shape.rank), blocks(held, rest, shape.rank));
  for (int hop = 1; hop < shape.size; hop *= 2) {
    const auto for_each_hopping = [&](auto visit) {
      int packed = 0;
      for (int first = hop; first < shape.size; first += 2 * hop) {
        const int count = std::min(hop, shape.size - first);
        visit(blocks(held, first, count), packed, count);
        packed += count;
      }
      return packed;
    };
    const int total = for_each_hopping(
        [&](Slice run, int packed, int count) { schedule.copy(run, blocks(outgoing, packed, count)); });
    schedule.receive(ranks.ahead(-hop), blocks(incoming, 0, total));
    schedule.send(ranks.ahead(hop), blocks(outgoing, 0, total));
    schedule.wait();
    for_each_hopping(
        [&](Slice run, int packed, int count) { schedule.copy(blocks(incoming, packed, count), run); });
  }
  for (int distance = 0; distance < shape.size; ++distance) {
    schedule.copy(blocks(held, distance, 1), shape.output_block(ranks.ahead(-distance)));
  }
}

// A leader's part in an all-to-all, in which each pair of nodes exchanges one message each way. The blocks
// move between two halves of the scratch, and each step sorts them anew:
//
//   gathered   first    by source here, and destination
//   outgoing   second   by node, source here, and destination there
//   incoming   first    by node, source there, and destination here
//   results    second   by destination here, and source
class NodeExchange {
 public:
  NodeExchange(Schedule& schedule, const Shape& shape, const Levels& levels)
      : schedule_(schedule),
        shape_(shape),
        nodes_(shape.placement->members),
        node_(levels.node()),
        leaders_(levels.leaders()),
        block_bytes_(shape.input_block(0).size),
        first_(schedule.scratch(static_cast<std::size_t>(node_.size()) * shape.size_bytes)),
        second_(schedule.scratch(first_.size)) {}

  void write() {
    gather_inputs(schedule_, node_, shape_.input(), [&](int place) { return row(first_, place); });
    exchange(sort_by_node());
    sort_by_destination();
    for (int place = 1; place < node_.size(); ++place) {
      schedule_.send(node_[place], row(second_, place));
    }
    schedule_.copy(row(second_, 0), shape_.output());
  }

 private:
  Slice blocks(Slice whole, int first, int count) const {
    return whole.part(static_cast<std::size_t>(first) * block_bytes_,
                      static_cast<std::size_t>(count) * block_bytes_);
  }
  // A block for each rank.
  Slice row(Slice half, int place) const { return blocks(half, place * shape_.size, shape_.size); }

  // Gives the first block for each node, and then the end.
  std::vector<int> sort_by_node() {
    std::vector<int> starts = {0};
    int next = 0;
    for (const std::vector<int>& destinations : nodes_) {
      const std::vector<Run> runs = runs_in(destinations);
      for (int source = 0; source < node_.size(); ++source) {
        for (const Run& run : runs) {
          schedule_.copy(blocks(row(first_, source), run.rank, run.count), blocks(second_, next, run.count));
          next += run.count;
        }
      }
      starts.push_back(next);
    }
    return starts;
  }

  // As many blocks come from a node as go to it.
  void exchange(const std::vector<int>& starts) {
    const auto of_node = [&](Slice half, int distance) {
      const auto node = static_cast<std::size_t>(leaders_.place_ahead(distance));
      return blocks(half, starts[node], starts[node + 1] - starts[node]);
    };
    for (int distance = 1; distance < leaders_.size(); ++distance) {
      schedule_.receive(leaders_.ahead(-distance), of_node(first_, -distance));
      schedule_.send(leaders_.ahead(distance), of_node(second_, distance));
      schedule_.wait_now_and_then(distance);
    }
    schedule_.copy(of_node(second_, 0), of_node(first_, 0));
    schedule_.wait();
  }

  void sort_by_destination() {
    int next = 0;
    for (const std::vector<int>& sources : nodes_) {
      for (const int source : sources) {
        for (int destination = 0; destination < node_.size(); ++destination) {
          schedule_.copy(blocks(first_, next++, 1), blocks(row(second_, destination), source, 1));
        }
      }
    }
  }

  Schedule& schedule_;
  const Shape& shape_;
  const std::vector<std::vector<int>>& nodes_;
  Ranks node_;
  Ranks leaders_;
  std::size_t block_bytes_;
  Slice first_;
  Slice second_;
};

void leaders_alltoall(Schedule& schedule, const Shape& shape) {
  const Levels levels(shape, 0);
  if (levels.leads()) {
    NodeExchange(schedule, shape, levels).write();
    return;
  }
  schedule.send(levels.node()[0], shape.input());
  schedule.wait();
  schedule.receive(levels.node()[0], shape.output());
}

void neighbour_exchange(Schedule& schedule, const Shape& shape) {
  int index = 0;
  for (const int source : shape.blocks->sources) {
    schedule.receive(source, shape.output_block(index++));
  }
  index = 0;
  for (const int destination : shape.blocks->destinations) {
    schedule.send(destination, shape.input_block(index++));
  }
}

using enum Collective::Kind;

constexpr Algorithm kAlgorithms[] = {
    {kAlltoall, "messages, flat", direct_alltoall<false>},
    {kAlltoall, "messages, pairwise", direct_alltoall<true>},
    {kAlltoall, "messages, bruck", bruck_alltoall, Algorithm::kSmallWhole},
    {kAlltoall, "messages, leaders", leaders_alltoall, Algorithm::kSmallNode | Algorithm::kNodes},
    {kAlltoallv, "messages, flat", direct_alltoall<false>},
    {kAlltoallv, "messages, pairwise", direct_alltoall<true>},
    {kNeighbours, "messages, flat", neighbour_exchange},
};

}  // namespace

std::span<const Algorithm> exchange_algorithms() {
  return kAlgorithms;
}

}  // namespace weft::coll
