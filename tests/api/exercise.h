#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "weft/collective.h"

namespace weft::test {

// A collective call of all ranks, and what it must give by a serial reference. A rank's buffers lie in one
// array, at the same places in all ranks.
class Exercise {
 public:
  enum Kind {
    kBroadcast,
    kGather,
    kScatter,
    kAllgather,
    kAlltoall,
    kAllreduce,
    kReduce,
    kReduceScatter,
    kScan,
    kExscan,
    kGatherv,
    kScatterv,
    kAllgatherv,
    kAlltoallv,
    kNeighbours,
    kKindCount,
  };

  // Every kind below `end`, with every root. They take turns at the counts, and at being in place.
  static std::vector<Exercise> all(int ranks, Kind end = kKindCount, std::size_t first_turn = 0) {
    constexpr std::array<std::size_t, 5> kCounts = {3, 0, 1, 4099, 37};
    std::vector<Exercise> exercises;
    std::size_t turn = first_turn;
    for (int number = 0; number < end; ++number) {
      const auto kind = static_cast<Kind>(number);
      const int roots = has_root(kind) ? ranks : 1;
      for (int call = 0; call < std::max(roots, 2); ++call, ++turn) {
        exercises.emplace_back(kind, ranks, call % roots, kCounts[turn % kCounts.size()], turn % 2 == 0);
      }
    }
    return exercises;
  }

  Exercise(Kind kind, int ranks, int root, std::size_t count, bool in_place = false)
      : kind_(kind), ranks_(ranks), root_(root), count_(count), in_place_(in_place && kind < kAlltoallv) {}

  std::size_t array_size() const { return 2 * whole() + 1; }

  std::vector<int> before(int rank) const {
    std::vector<int> array(array_size(), -1);
    const Range input = input_of(rank);
    for (std::size_t index = 0; index < input.count; ++index) {
      array[input.first + index] = value(rank, index);
    }
    return array;
  }

  std::vector<int> after(int rank) const {
    std::vector<int> array = before(rank);
    const Range output = output_of(rank);
    for (std::size_t index = 0; index < output.count && gets_output(rank); ++index) {
      array[output.first + index] = result(rank, index);
    }
    return array;
  }

  Collective call(int rank, std::span<int> array) const {
    const std::span<int> input = input_of(rank).in(array);
    const std::span<int> output = output_of(rank).in(array);
    const Rank root{root_};
    switch (kind_) {
      case kBroadcast:
        return Collective::broadcast(output, root);
      case kGather:
        return Collective::gather(input, output, root);
      case kScatter:
        return Collective::scatter(input, output, root);
      case kAllgather:
        return Collective::allgather(input, output);
      case kAlltoall:
        return Collective::alltoall(input, output);
      case kAllreduce:
        return Collective::allreduce(input, output, Op::kSum);
      case kReduce:
        return Collective::reduce(input, output, Op::kSum, root);
      case kReduceScatter:
        return Collective::reduce_scatter(input, output, Op::kSum);
      case kScan:
        return Collective::scan(input, output, Op::kSum);
      case kExscan:
        return Collective::exclusive_scan(input, output, Op::kSum);
      default:
        return call_with_blocks(rank, input, output);
    }
  }

  std::string describe() const {
    return "kind " + std::to_string(kind_) + ", root " + std::to_string(root_) + ", count " +
           std::to_string(count_) + (in_place_ ? ", in place" : "");
  }

 private:
  struct Range {
    std::span<int> in(std::span<int> array) const { return array.subspan(first, count); }

    std::size_t first;
    std::size_t count;
  };

  static bool has_root(Kind kind) {
    return kind <= kScatter || kind == kReduce || kind == kGatherv || kind == kScatterv;
  }
  static int value(int rank, std::size_t index) {
    return (rank + 1) * (static_cast<int>(index) + 1000) + rank * rank;
  }
  static int sum(int ranks, std::size_t index) {
    int total = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      total += value(rank, index);
    }
    return total;
  }

  bool exchanges() const { return kind_ == kAlltoall || kind_ == kAlltoallv; }
  bool gathers() const {
    return kind_ == kGather || kind_ == kGatherv || kind_ == kAllgather || kind_ == kAllgatherv;
  }
  bool scatters() const { return kind_ == kScatter || kind_ == kScatterv || kind_ == kReduceScatter; }
  std::size_t whole() const { return start_of(ranks_); }
  std::size_t start_of(int rank) const { return count_ * static_cast<std::size_t>(rank); }

  Range input_of(int rank) const {
    return {in_place_ && gathers() ? start_of(rank) : 0, scatters() || exchanges() ? whole() : count_};
  }
  Range output_of(int rank) const {
    const std::size_t count = gathers() || exchanges() ? whole() : count_;
    if (in_place_ || kind_ == kBroadcast) {
      return {scatters() ? start_of(rank) : 0, count};
    }
    return {whole(), count};
  }
  bool gets_output(int rank) const {
    const bool only_root = kind_ == kGather || kind_ == kGatherv || kind_ == kReduce;
    return only_root ? rank == root_ : kind_ != kExscan || rank != 0;
  }

  int result(int rank, std::size_t index) const {
    const int block = static_cast<int>(index / count_);
    if (gathers() || exchanges()) {
      return value(block, (exchanges() ? start_of(rank) : 0) + index % count_);
    }
    switch (kind_) {
      case kBroadcast:
        return value(root_, index);
      case kScatter:
      case kScatterv:
        return value(root_, start_of(rank) + index);
      case kReduceScatter:
        return sum(ranks_, start_of(rank) + index);
      case kScan:
        return sum(rank + 1, index);
      case kExscan:
        return sum(rank, index);
      case kNeighbours:
        return value((rank + ranks_ - 1) % ranks_, index);
      default:
        return sum(ranks_, index);
    }
  }

  template <class Block>
  std::vector<Block> blocks_of(std::span<int> buffer) const {
    std::vector<Block> blocks;
    blocks.reserve(static_cast<std::size_t>(ranks_));
    for (int rank = 0; rank < ranks_; ++rank) {
      blocks.push_back({buffer.subspan(start_of(rank), count_)});
    }
    return blocks;
  }

  Collective call_with_blocks(int rank, std::span<int> input, std::span<int> output) const {
    using Source = Collective::Source;
    using Destination = Collective::Destination;
    switch (kind_) {
      case kGatherv:
        return Collective::gatherv({input}, blocks_of<Destination>(output), Rank{root_});
      case kScatterv:
        return Collective::scatterv(blocks_of<Source>(input), {output}, Rank{root_});
      case kAllgatherv:
        return Collective::allgatherv({input}, blocks_of<Destination>(output));
      case kAlltoallv:
        return Collective::alltoallv(blocks_of<Source>(input), blocks_of<Destination>(output));
      default:
        const Collective::Outgoing outgoing{Rank{(rank + 1) % ranks_}, {input}};
        const Collective::Incoming incoming{Rank{(rank + ranks_ - 1) % ranks_}, {output}};
        return Collective::neighbours({&outgoing, 1}, {&incoming, 1});
    }
  }

  Kind kind_;
  int ranks_;
  int root_;
  std::size_t count_;
  bool in_place_;
};

}  // namespace weft::test
