// Thakur, Rabenseifner and Gropp, "Optimization of Collective Communication Operations in MPICH" (2005),
// describe all of these.

#include "coll/schedule/algorithms.h"

#include <algorithm>
#include <bit>

namespace weft::coll {
namespace {

Slice input_of(const Shape& shape) {
  return {Slice::Area::kInput, 0, shape.size_bytes};
}

Slice output_of(const Shape& shape, int block = 0) {
  return {Slice::Area::kOutput, static_cast<std::size_t>(block) * shape.size_bytes, shape.size_bytes};
}

// The rank `distance` places ahead of this one, or behind it.
int ahead(const Shape& shape, int distance) {
  return (shape.rank + distance + shape.size) % shape.size;
}

// Calls `write(offset, length)` for pieces of whole elements, and once for an empty buffer.
template <class Write>
void for_each_segment(const Shape& shape, std::size_t most_bytes, Write write) {
  const std::size_t step = std::max<std::size_t>(most_bytes / shape.element_bytes, 1) * shape.element_bytes;
  std::size_t offset = 0;
  do {
    write(offset, std::min(step, shape.size_bytes - offset));
    offset += step;
  } while (offset < shape.size_bytes);
}

// This rank's place in a binomial tree. Its children are the powers of two below `span` ahead of it.
struct Tree {
  explicit Tree(const Shape& shape)
      : place((shape.rank - shape.root + shape.size) % shape.size),
        span(place == 0 ? static_cast<int>(std::bit_ceil(static_cast<unsigned>(shape.size)))
                        : place & -place),
        size(shape.size) {}

  bool has_child_at(int distance) const { return distance < span && place + distance < size; }

  int place;
  int span;  // also the distance back to the parent
  int size;
};

}  // namespace

void dissemination_barrier(Schedule& schedule, const Shape& shape) {
  for (int distance = 1; distance < shape.size; distance *= 2) {
    schedule.send(ahead(shape, distance), {});
    schedule.receive(ahead(shape, -distance), {});
    schedule.wait();
  }
}

void binomial_broadcast(Schedule& schedule, const Shape& shape) {
  const Tree tree(shape);
  if (tree.place != 0) {
    schedule.receive(ahead(shape, -tree.span), output_of(shape));
    schedule.wait();
  }
  for (int distance = tree.span / 2; distance != 0; distance /= 2) {
    if (tree.has_child_at(distance)) {
      schedule.send(ahead(shape, distance), output_of(shape));
    }
  }
}

void binomial_reduce(Schedule& schedule, const Shape& shape) {
  const Tree tree(shape);
  const std::size_t room =
      tree.has_child_at(1) ? std::min(shape.size_bytes, round_up(shape.segment_bytes, shape.element_bytes))
                           : 0;
  const Slice incoming = schedule.scratch(room);
  const Slice partial = schedule.scratch(tree.place == 0 ? 0 : room);
  for_each_segment(shape, shape.segment_bytes, [&](std::size_t offset, std::size_t length) {
    const Slice result = tree.place == 0 ? output_of(shape).part(offset, length) : partial.part(0, length);
    Slice so_far = input_of(shape).part(offset, length);
    for (int distance = 1; tree.has_child_at(distance); distance *= 2) {
      schedule.receive(ahead(shape, distance), incoming.part(0, length));
      schedule.wait();
      schedule.reduce(so_far, incoming.part(0, length), result);
      so_far = result;
    }
    if (tree.place == 0) {
      schedule.copy(so_far, result);
    } else {
      schedule.send(ahead(shape, -tree.span), so_far);
      schedule.wait();
    }
  });
}

// Both partners put the lower rank's operand on the left, so all ranks get the same bits.
void recursive_doubling_allreduce(Schedule& schedule, const Shape& shape) {
  const Slice output = output_of(shape);
  // The first ranks pair up, until a power of two is left. The even one of a pair sits out.
  const int players = static_cast<int>(std::bit_floor(static_cast<unsigned>(shape.size)));
  const int pairs = shape.size - players;
  const bool is_paired = shape.rank < 2 * pairs;
  if (is_paired && shape.rank % 2 == 0) {
    schedule.send(shape.rank + 1, input_of(shape));
    schedule.wait();
    schedule.receive(shape.rank + 1, output);
    return;
  }

  const Slice incoming = schedule.scratch(shape.size_bytes);
  Slice so_far = input_of(shape);
  const auto combine_with = [&](int partner) {
    schedule.wait();
    schedule.reduce(partner < shape.rank ? incoming : so_far, partner < shape.rank ? so_far : incoming,
                    output);
    so_far = output;
  };
  if (is_paired) {
    schedule.receive(shape.rank - 1, incoming);
    combine_with(shape.rank - 1);
  }
  const int player = is_paired ? shape.rank / 2 : shape.rank - pairs;
  for (int distance = 1; distance < players; distance *= 2) {
    const int opponent = player ^ distance;
    const int partner = opponent < pairs ? 2 * opponent + 1 : opponent + pairs;
    schedule.receive(partner, incoming);
    schedule.send(partner, so_far);
    combine_with(partner);
  }
  schedule.copy(so_far, output);
  if (is_paired) {
    schedule.send(shape.rank - 1, output);
  }
}

// A reduce-scatter and an all-gather around a ring. One rank finishes each block, so all get the same bits.
void ring_allreduce(Schedule& schedule, const Shape& shape) {
  const auto ranks = static_cast<std::size_t>(shape.size);
  const auto block_bytes_in = [&](std::size_t length) {
    return round_up(divide_up(length, ranks), shape.element_bytes);
  };
  const Slice incoming =
      schedule.scratch(block_bytes_in(std::min(shape.size_bytes, shape.segment_bytes * ranks)));

  for_each_segment(shape, shape.segment_bytes * ranks, [&](std::size_t offset, std::size_t length) {
    const auto block = [&](Slice whole, int behind) {
      const std::size_t block_bytes = block_bytes_in(length);
      const std::size_t start =
          std::min(static_cast<std::size_t>(ahead(shape, -behind)) * block_bytes, length);
      return whole.part(offset + start, std::min(block_bytes, length - start));
    };
    for (int round = 0; round < shape.size - 1; ++round) {
      const Slice mine = block(input_of(shape), round + 1);
      schedule.receive(ahead(shape, -1), incoming.part(0, mine.size));
      schedule.send(ahead(shape, 1), block(round == 0 ? input_of(shape) : output_of(shape), round));
      schedule.wait();
      schedule.reduce(incoming.part(0, mine.size), mine, block(output_of(shape), round + 1));
    }
    for (int round = 0; round < shape.size - 1; ++round) {
      schedule.receive(ahead(shape, -1), block(output_of(shape), round));
      schedule.send(ahead(shape, 1), block(output_of(shape), round - 1));
      schedule.wait();
    }
  });
  if (shape.size == 1) {
    schedule.copy(input_of(shape), output_of(shape));
  }
}

void flat_gather(Schedule& schedule, const Shape& shape) {
  if (shape.rank != shape.root) {
    schedule.send(shape.root, input_of(shape));
    return;
  }
  for (int distance = 1; distance < shape.size; ++distance) {
    schedule.receive(ahead(shape, distance), output_of(shape, ahead(shape, distance)));
  }
  schedule.copy(input_of(shape), output_of(shape, shape.rank));
}

// In each round a rank passes on the block that it got last.
void ring_allgather(Schedule& schedule, const Shape& shape) {
  schedule.copy(input_of(shape), output_of(shape, shape.rank));
  for (int round = 0; round < shape.size - 1; ++round) {
    schedule.receive(ahead(shape, -1), output_of(shape, ahead(shape, -round - 1)));
    schedule.send(ahead(shape, 1), output_of(shape, ahead(shape, -round)));
    schedule.wait();
  }
}

Algorithm choose_algorithm(Collective::Kind kind, const Shape& shape) {
  // A ring moves the fewest bytes, but in 2(n - 1) steps, so its blocks must be worth a message each.
  constexpr std::size_t kLeastRingBlockBytes = 32 * kKiB;

  switch (kind) {
    case Collective::Kind::kBarrier:
      return {"messages, dissemination", dissemination_barrier};
    case Collective::Kind::kBroadcast:
      return {"messages, binomial tree", binomial_broadcast};
    case Collective::Kind::kReduce:
      return {"messages, binomial tree", binomial_reduce};
    case Collective::Kind::kGather:
      return {"messages, flat", flat_gather};
    case Collective::Kind::kAllgather:
      return {"messages, ring", ring_allgather};
    case Collective::Kind::kAllreduce:
      break;
  }
  if (shape.size_bytes > shape.segment_bytes ||
      shape.size_bytes / static_cast<std::size_t>(shape.size) >= kLeastRingBlockBytes) {
    return {"messages, ring", ring_allreduce};
  }
  return {"messages, recursive doubling", recursive_doubling_allreduce};
}

}  // namespace weft::coll
