// In place, the smaller buffer lies at another offset in each rank. So ranks reach only each other's larger
// one.
//
// In a reduction each rank owns a share of the elements. It alone reads that share of all inputs, and writes
// it to all outputs, so all ranks get the same bits.

#include "coll/direct/direct_algorithms.h"

#include "coll/schedule/patterns.h"

namespace weft::coll {
namespace {

using enum Collective::Kind;

// Two barriers cost more than the copies that they save, below this.
constexpr std::size_t kWorthTwoBarriersBytes = 16 * kKiB;
// Between nodes, a rank can afford an access to each of so many, or to any number if they are so large.
constexpr int kFewRanks = 16;
constexpr std::size_t kWorthAnAccessBytes = 4 * kKiB;
// What is combined from mapped memory is still in the cache when it is handed out.
constexpr std::size_t kCachedPieceBytes = 16 * kKiB;

class Writer {
 public:
  Writer(DirectSchedule& schedule, const Shape& shape, FunctionRef<bool(int)> can_load)
      : schedule_(schedule), shape_(shape), can_load_(can_load), ranks_(all_ranks(shape)) {}

  void write() {
    if (reduces(shape_.kind)) {
      reduce();
    } else if (shape_.swaps) {
      swap_blocks();
    } else {
      move();
    }
  }

 private:
  Site own(Slice slice) const { return {shape_.rank, slice}; }

  // Each rank starts with a different one, so that they do not all go to one at once.
  template <class Visit>
  void for_each_rank(Visit visit) const {
    for (int distance = 0; distance < shape_.size; ++distance) {
      visit(ranks_.ahead(distance));
    }
  }

  void move() {
    const int self = shape_.rank;
    const Slice input = shape_.input();
    const Slice output = shape_.output();
    // Only the root knows the size of a buffer for all, so these go by the size of a block.
    const std::size_t offset = static_cast<std::size_t>(self) * shape_.size_bytes;
    if (shape_.kind == kBroadcast) {
      schedule_.copy({shape_.root, output}, own(output));
    } else if (shape_.kind == kScatter) {
      schedule_.copy({shape_.root, input.part(offset, output.size)}, own(output));
    } else if (shape_.kind == kGather) {
      schedule_.copy(own(input), {shape_.root, output.part(offset, input.size)});
    } else if (shape_.kind == kAllgather) {
      for_each_rank([&](int rank) { schedule_.copy(own(input), {rank, shape_.output_block(self)}); });
    } else {
      for_each_rank([&](int rank) {
        schedule_.copy({rank, shape_.input_block(self)}, own(shape_.output_block(rank)));
      });
    }
  }

  // Of each pair of blocks, the lower rank swaps the front halves, and the higher the back halves.
  void swap_blocks() {
    const std::size_t block_bytes = shape_.output_block(0).size;
    const std::size_t front_bytes = divide_up(block_bytes, std::size_t{2});
    make_slots(front_bytes);
    for_each_piece(front_bytes, slot_bytes_, [&](std::size_t offset, std::size_t length) {
      const auto for_each_pair = [&](auto visit) {
        for (int distance = 1; distance < shape_.size; ++distance) {
          const int other = ranks_.ahead(distance);
          const std::size_t start = (shape_.rank < other ? 0 : front_bytes) + offset;
          const Site ours = own(shape_.output_block(other).clipped(start, length));
          const Site theirs{other, shape_.output_block(shape_.rank).clipped(start, length)};
          visit(ours, theirs, slot(other, ours.slice.size));
        }
        schedule_.wait();
      };
      for_each_pair([&](Site /*ours*/, Site theirs, Site kept) { schedule_.copy(theirs, kept); });
      for_each_pair([&](Site ours, Site theirs, Site /*kept*/) { schedule_.copy(ours, theirs); });
      for_each_pair([&](Site ours, Site /*theirs*/, Site kept) { schedule_.copy(kept, ours); });
    });
  }

  void reduce() {
    const Slice share = shape_.kind == kReduceScatter
                            ? shape_.share(shape_.rank, shape_.size)
                            : share_of(shape_.input(), shape_.rank, shape_.size, shape_.element_bytes);
    if (share.size == 0) {
      return;
    }
    make_slots(share.size);
    for_each_piece(share.size, slot_bytes_, [&](std::size_t offset, std::size_t length) {
      const Slice input = share.part(offset, length);
      const Slice output =
          shape_.output().part(shape_.kind == kReduceScatter ? offset : input.offset, length);
      if (shape_.kind == kScan || shape_.kind == kExscan) {
        scan_piece(input, output);
      } else {
        reduce_piece(input, output);
      }
    });
  }

  void reduce_piece(Slice input, Slice output) {
    const Site result = slot(shape_.size, input.size);
    const bool is_for_me = shape_.kind != kReduce || shape_.root == shape_.rank;
    if (shape_.size == 1) {
      schedule_.copy(own(input), own(output));
      return;
    }
    fetch_operands(input);
    schedule_.fold(operands_, result, is_for_me ? own(output) : result);
    if (!is_for_me) {
      schedule_.copy(result, {shape_.root, output});
    }
    for (int distance = 1; distance < shape_.size && shape_.kind == kAllreduce; ++distance) {
      schedule_.copy(result, {ranks_.ahead(distance), output});
    }
  }

  // Slot k gets the combination of the ranks up to k.
  void scan_piece(Slice input, Slice output) {
    const int shift = shape_.kind == kExscan ? 1 : 0;
    fetch_operands(input);
    schedule_.copy(operands_[0], slot(0, input.size));
    schedule_.wait();
    for (int rank = 1; rank < shape_.size - shift; ++rank) {
      const Site prefix = slot(rank, input.size);
      const std::array pair{slot(rank - 1, input.size), operands_[static_cast<std::size_t>(rank)]};
      schedule_.fold(pair, prefix, prefix);
    }
    for_each_rank([&](int rank) {
      if (rank >= shift) {
        schedule_.copy(slot(rank - shift, input.size), {rank, output});
      }
    });
    schedule_.wait();
  }

  // Leaves in operands_ where each rank's piece can be loaded.
  void fetch_operands(Slice input) {
    operands_.resize(static_cast<std::size_t>(shape_.size));
    for_each_rank([&](int rank) {
      Site& operand = operands_[static_cast<std::size_t>(rank)];
      operand = {rank, input};
      if (!can_load_(rank)) {
        operand = slot(rank, input.size);
        schedule_.copy({rank, input}, operand);
      }
    });
    schedule_.wait();
  }

  // One for each rank, and one more.
  void make_slots(std::size_t most_bytes) {
    const auto count = static_cast<std::size_t>(shape_.size) + 1;
    bool all_are_mapped = true;
    for_each_rank([&](int rank) { all_are_mapped = all_are_mapped && can_load_(rank); });
    std::size_t room_bytes = Shape::kMostScratchSegments * shape_.segment_bytes / count;
    room_bytes = std::min(all_are_mapped ? std::min(room_bytes, kCachedPieceBytes) : room_bytes, most_bytes);
    slot_bytes_ = std::max<std::size_t>(room_bytes / shape_.element_bytes, 1) * shape_.element_bytes;
    slots_ = schedule_.scratch(count * slot_bytes_);
  }
  Site slot(int index, std::size_t length) const {
    return own(slots_.part(static_cast<std::size_t>(index) * slot_bytes_, length));
  }

  DirectSchedule& schedule_;
  const Shape& shape_;
  FunctionRef<bool(int)> can_load_;
  Ranks ranks_;
  Slice slots_;
  std::size_t slot_bytes_ = 0;
  std::vector<Site> operands_;
};

// What one put or get moves.
std::size_t access_bytes(const Collective& call, int ranks) {
  const bool is_divided = reduces(call.kind) || call.kind == kAlltoall;
  return call.size_bytes() / static_cast<std::size_t>(is_divided ? ranks : 1);
}

}  // namespace

// GPU memory is left to the kernels, and the program's operators run only on this process's aligned memory.
bool goes_directly(const Collective& call, const Placement& placement) {
  if (call.registered == nullptr || !call.registered->is_on_host || call.kind == kBarrier ||
      call.combination.user != nullptr) {
    return false;
  }
  if (call.entry == Sync::kMine && call.exit == Sync::kMine && call.size_bytes() < kWorthTwoBarriersBytes) {
    return false;
  }
  const auto ranks = static_cast<int>(placement.node_of.size());
  if (placement.node_count() == 1 || ranks <= kFewRanks) {
    return true;
  }
  // A tree spares the root of a broadcast from serving everyone.
  return call.kind != kBroadcast && access_bytes(call, ranks) >= kWorthAnAccessBytes;
}

void write_directly(DirectSchedule& schedule, const Shape& shape, FunctionRef<bool(int)> can_load) {
  Writer(schedule, shape, can_load).write();
}

}  // namespace weft::coll
