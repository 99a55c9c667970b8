// Checks schedules unrun: each element is the list of the inputs that went into it, and a message moves only
// when both its ends have been posted, so that a schedule that relies on buffering is stuck.

#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "coll/schedule/algorithms.h"
#include "host/base/text.h"

namespace weft::coll {
namespace {

using Element = std::string;  // such as "(a0+b0)": how it was computed, from which rank's which element
using Elements = std::vector<Element>;
using Write = void (*)(Schedule&, const Shape&);

Element input_element(int rank, std::size_t index) {
  return concat('[', rank, ':', index, ']');
}

class Model {
 public:
  // `input_block` gives a rank's block of the output that is also its input, or -1.
  Model(Write write, Shape shape, std::size_t output_count, const std::function<int(int)>& input_block)
      : ranks_(static_cast<std::size_t>(shape.size)) {
    for (shape.rank = 0; shape.rank < shape.size; ++shape.rank) {
      Rank& rank = at(shape.rank);
      write(rank.schedule, shape);
      rank.input.resize(shape.size_bytes);
      rank.output.resize(output_count);
      rank.scratch.resize(rank.schedule.scratch_bytes());
      rank.input_block = input_block(shape.rank);
      const std::span<Element> input = rank.resolve({Slice::Area::kInput, 0, shape.size_bytes});
      for (std::size_t index = 0; index < input.size(); ++index) {
        input[index] = input_element(shape.rank, index);
      }
    }
  }

  // False if it gets stuck.
  bool run() {
    for (bool moved = true; moved;) {
      moved = false;
      for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
        while (step(rank)) {
          moved = true;
        }
      }
    }
    return std::all_of(ranks_.begin(), ranks_.end(), [](const Rank& rank) {
      return rank.next == rank.schedule.steps().size() && rank.pending == 0;
    });
  }

  const Elements& output(int rank) { return at(rank).output; }
  std::size_t scratch(int rank) { return at(rank).scratch.size(); }

 private:
  struct Rank {
    std::span<Element> resolve(Slice slice) {
      if (slice.area == Slice::Area::kInput && input_block >= 0) {
        slice = {Slice::Area::kOutput, static_cast<std::size_t>(input_block) * input.size() + slice.offset,
                 slice.size};
      }
      Elements& area = slice.area == Slice::Area::kInput    ? input
                       : slice.area == Slice::Area::kOutput ? output
                                                            : scratch;
      if (slice.offset + slice.size > area.size()) {
        throw std::out_of_range("a slice lies outside its buffer");
      }
      return std::span(area).subspan(slice.offset, slice.size);
    }

    Schedule schedule;
    Elements input;
    Elements output;
    Elements scratch;
    int input_block = -1;
    std::size_t next = 0;
    int pending = 0;
  };
  struct Wire {
    std::deque<std::span<Element>> sends;
    std::deque<std::span<Element>> receives;
  };

  Rank& at(int rank) { return ranks_.at(static_cast<std::size_t>(rank)); }

  bool step(int self) {
    Rank& rank = at(self);
    const std::span<const Step> steps = rank.schedule.steps();
    if (rank.next == steps.size() || (steps[rank.next].kind == Step::Kind::kWait && rank.pending != 0)) {
      return false;
    }
    const Step& step = steps[rank.next++];
    const std::span<Element> target = rank.resolve(step.target);
    const std::span<Element> left = rank.resolve(step.left);
    if (step.kind == Step::Kind::kSend) {
      ++rank.pending;
      wires_[{self, step.rank}].sends.push_back(left);
      deliver(self, step.rank);
    } else if (step.kind == Step::Kind::kReceive) {
      ++rank.pending;
      wires_[{step.rank, self}].receives.push_back(target);
      deliver(step.rank, self);
    }
    const bool is_local = step.kind == Step::Kind::kCopy || step.kind == Step::Kind::kReduce;
    for (std::size_t index = 0; is_local && index < target.size(); ++index) {
      target[index] = step.kind == Step::Kind::kCopy
                          ? Element(left[index])
                          : concat('(', left[index], rank.resolve(step.right)[index], ')');
    }
    return true;
  }

  void deliver(int from, int to) {
    Wire& wire = wires_[{from, to}];
    if (!wire.sends.empty() && !wire.receives.empty()) {
      ASSERT_EQ(wire.sends.front().size(), wire.receives.front().size());
      std::copy(wire.sends.front().begin(), wire.sends.front().end(), wire.receives.front().begin());
      wire.sends.pop_front();
      wire.receives.pop_front();
      --at(from).pending;
      --at(to).pending;
    }
  }

  std::vector<Rank> ranks_;
  std::map<std::pair<int, int>, Wire> wires_;
};

void expect_each_input_once(const Elements& result, int ranks) {
  for (std::size_t index = 0; index < result.size(); ++index) {
    ASSERT_EQ(std::count(result[index].begin(), result[index].end(), '['), ranks) << result[index];
    for (int rank = 0; rank < ranks; ++rank) {
      ASSERT_NE(result[index].find(input_element(rank, index)), std::string::npos) << result[index];
    }
  }
}

Elements inputs_of(int first_rank, int ranks, std::size_t count) {
  Elements inputs;
  for (int rank = first_rank; rank < first_rank + ranks; ++rank) {
    for (std::size_t index = 0; index < count; ++index) {
      inputs.push_back(input_element(rank, index));
    }
  }
  return inputs;
}

// Segments of 4 elements, so that small inputs are cut up.
void for_each_shape(bool every_root, const std::function<void(const Shape&, bool in_place)>& check) {
  for (const int size : {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 32}) {
    for (int root = 0; root < (every_root ? size : 1); root += 1 + size / 8) {
      for (const std::size_t count : {0, 1, 5, 41}) {
        for (const bool in_place : {false, true}) {
          SCOPED_TRACE(concat(size, " ranks, root ", root, ", count ", count, in_place ? ", in place" : ""));
          check({.size = size, .root = root, .size_bytes = count, .segment_bytes = 4}, in_place);
        }
      }
    }
  }
}

TEST(Schedule, AllreducesCombineEachInputOnceAndAlikeInAllRanks) {
  for (const Write write : {recursive_doubling_allreduce, ring_allreduce}) {
    for_each_shape(false, [&](const Shape& shape, bool in_place) {
      Model model(write, shape, shape.size_bytes, [&](int) { return in_place ? 0 : -1; });
      ASSERT_TRUE(model.run());
      expect_each_input_once(model.output(0), shape.size);
      for (int rank = 0; rank < shape.size; ++rank) {
        EXPECT_EQ(model.output(rank), model.output(0));
        EXPECT_TRUE(write != ring_allreduce || model.scratch(rank) <= shape.segment_bytes);
      }
    });
  }
}

TEST(Schedule, ReduceCombinesEachInputOnceInBoundedScratch) {
  for_each_shape(true, [](const Shape& shape, bool in_place) {
    Model model(binomial_reduce, shape, shape.size_bytes,
                [&](int rank) { return in_place && rank == shape.root ? 0 : -1; });
    ASSERT_TRUE(model.run());
    expect_each_input_once(model.output(shape.root), shape.size);
    for (int rank = 0; rank < shape.size; ++rank) {
      EXPECT_LE(model.scratch(rank), 2 * shape.segment_bytes);
      EXPECT_TRUE(rank == shape.root || model.output(rank) == Elements(shape.size_bytes));
    }
  });
}

TEST(Schedule, BroadcastReachesEveryRank) {
  for_each_shape(true, [](const Shape& shape, bool /*in_place*/) {
    Model model(binomial_broadcast, shape, shape.size_bytes, [](int) { return 0; });
    ASSERT_TRUE(model.run());
    for (int rank = 0; rank < shape.size; ++rank) {
      EXPECT_EQ(model.output(rank), inputs_of(shape.root, 1, shape.size_bytes));
    }
  });
}

TEST(Schedule, GathersPutEachBlockInItsPlace) {
  for_each_shape(true, [](const Shape& shape, bool in_place) {
    const Elements all = inputs_of(0, shape.size, shape.size_bytes);
    for (const Write write : {flat_gather, ring_allgather}) {
      Model model(write, shape, all.size(), [&](int rank) { return in_place ? rank : -1; });
      ASSERT_TRUE(model.run());
      EXPECT_EQ(model.output(shape.root), all);
    }
  });
}

}  // namespace
}  // namespace weft::coll
