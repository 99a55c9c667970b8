// Collectives in which each of two groups gets the other's inputs. Reductions go through the first rank of
// each group, and all else straight to its destination.

#include <algorithm>

#include "coll/schedule/algorithms.h"
#include "coll/schedule/patterns.h"

namespace weft::coll {
namespace {

using enum Collective::Kind;

class Sides {
 public:
  Sides(Schedule& schedule, const Shape& shape)
      : schedule_(schedule),
        shape_(shape),
        own_(Ranks::range(shape.rank < shape.border ? 0 : shape.border, shape.size - shape.partners(),
                          shape.rank)),
        first_other_(shape.rank < shape.border ? shape.border : 0),
        tree_(shape.tree(Tree::Form::kBinomial, own_)) {}

  void broadcast() const {
    if (is_root()) {
      schedule_.send(first_other_, shape_.output());
      return;
    }
    if (leads()) {
      schedule_.receive(shape_.root, shape_.output());
      schedule_.wait();
    }
    broadcast_down(schedule_, tree_, shape_.output());
  }

  void reduce() const {
    if (is_root()) {
      for_each_piece(shape_.output_bytes, shape_.segment(), [&](std::size_t offset, std::size_t length) {
        schedule_.receive(first_other_, shape_.output().part(offset, length));
      });
      return;
    }
    for_each_sum(shape_.root, [](Slice /*input*/) {});
  }

  void allreduce() const {
    for_each_sum(first_other_, [&](Slice input) {
      const Slice result = shape_.output().part(input.offset, input.size);
      take_others_sum(result);
      broadcast_down(schedule_, tree_, result);
    });
  }

  void reduce_scatter() const {
    const Slice room = scratch_segment();
    const Slice mine = shape_.share(own_.self(), own_.size());
    for_each_sum(first_other_, [&](Slice input) {
      const auto sum_of = [&](Slice share) { return room.part(share.offset - input.offset, share.size); };
      const Slice kept = mine.within(input);
      const Slice result = shape_.output().clipped(kept.offset - mine.offset, kept.size);
      take_others_sum(room.part(0, input.size));
      if (!leads()) {
        schedule_.receive(own_[0], result);
        return;
      }
      for (int place = 1; place < own_.size(); ++place) {
        schedule_.send(own_[place], sum_of(shape_.share(place, own_.size()).within(input)));
      }
      schedule_.copy(sum_of(kept), result);
      schedule_.wait();
    });
  }

  void gather() const {
    if (!is_root()) {
      schedule_.send(shape_.root, shape_.input());
      return;
    }
    receive_from_all();
  }

  void scatter() const {
    if (!is_root()) {
      schedule_.receive(shape_.root, shape_.output());
      return;
    }
    send_to_all(true);
  }

  void exchange(bool has_a_block_for_each) const {
    receive_from_all();
    send_to_all(has_a_block_for_each);
  }

 private:
  bool is_root() const { return shape_.rank == shape_.root; }
  bool leads() const { return own_.self() == 0; }
  Slice scratch_segment() const { return schedule_.scratch(std::min(shape_.input_bytes, shape_.segment())); }

  // Sends each segment's sum to a rank, and then calls `afterwards(input)`.
  template <class Afterwards>
  void for_each_sum(int destination, Afterwards afterwards) const {
    const Slice incoming = scratch_segment();
    const Slice partial = scratch_segment();
    for_each_piece(shape_.input_bytes, shape_.segment(), [&](std::size_t offset, std::size_t length) {
      const Slice input = shape_.input().part(offset, length);
      const Slice sum = reduce_up(schedule_, tree_, {input, partial.part(0, length), incoming});
      if (leads()) {
        schedule_.send(destination, sum);
      }
      afterwards(input);
    });
  }

  void take_others_sum(Slice room) const {
    if (leads()) {
      schedule_.receive(first_other_, room);
      schedule_.wait();
    }
  }

  void receive_from_all() const {
    for (int partner = 0; partner < shape_.partners(); ++partner) {
      schedule_.receive(first_other_ + partner, shape_.output_block(partner));
    }
  }

  void send_to_all(bool has_a_block_for_each) const {
    for (int step = 0; step < shape_.partners(); ++step) {
      const int partner = (own_.self() + step) % shape_.partners();
      schedule_.send(first_other_ + partner,
                     has_a_block_for_each ? shape_.input_block(partner) : shape_.input());
    }
  }

  Schedule& schedule_;
  const Shape& shape_;
  Ranks own_;
  int first_other_;
  Tree tree_;
};

void write(Schedule& schedule, const Shape& shape) {
  const Sides sides(schedule, shape);
  if (shape.root == Collective::kNoPart) {
    return;
  }
  switch (shape.kind) {
    case kBroadcast:
      return sides.broadcast();
    case kReduce:
      return sides.reduce();
    case kAllreduce:
      return sides.allreduce();
    case kReduceScatter:
      return sides.reduce_scatter();
    case kGather:
    case kGatherv:
      return sides.gather();
    case kScatter:
    case kScatterv:
      return sides.scatter();
    case kAllgather:
    case kAllgatherv:
      return sides.exchange(false);
    case kAlltoall:
    case kAlltoallv:
      return sides.exchange(true);
    default:
      return disseminate(schedule, all_ranks(shape));
  }
}

}  // namespace

const Algorithm& algorithm_between_groups() {
  static constexpr Algorithm kAlgorithm{kBarrier, "messages, between two groups", write};
  return kAlgorithm;
}

}  // namespace weft::coll
