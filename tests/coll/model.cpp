#include "tests/coll/model.h"

#include <algorithm>
#include <stdexcept>

#include "host/base/hash.h"

namespace weft::coll {
namespace {

using Index = std::uint32_t;

constexpr std::int64_t kBase = 4096;  // of the pretend addresses

struct Value {
  static Value input(int rank, std::size_t index) {
    const std::uint64_t key = hash_combine(hash_combine(1, static_cast<std::uint64_t>(rank)), index);
    return {static_cast<Index>(key), static_cast<Index>(key >> 32) | 1, static_cast<Index>(key >> 16),
            static_cast<Index>(key)};
  }

  Value then(const Value& right) const {
    return {sum + right.sum, factor * right.factor, term * right.factor + right.term,
            static_cast<Index>(hash_combine(hash_combine(2, grouping), right.grouping))};
  }

  Index sum = 0;  // tells the inputs
  // An affine map, whose composition tells their order.
  Index factor = 0;
  Index term = 0;
  Index grouping = 0;
};

// A step, in few enough bytes for a hundred million.
struct Action {
  Step::Kind kind;
  int rank;
  Index target;
  Index left;
  Index right;
  Index size;
};

struct Pending {
  bool sends;
  int rank;
  Index first;
  Index size;
  std::size_t hops;
};

struct Rank {
  std::vector<Action> actions;
  std::vector<Value> memory;
  std::vector<Pending> pending;
  std::size_t next = 0;
  std::size_t hops = 0;
  std::size_t arriving_hops = 0;  // counts from the next wait
  std::size_t sent = 0;
  std::size_t received = 0;
  std::size_t network_messages = 0;  // sent
  std::size_t network_bytes = 0;
  bool uses_the_network = false;
};

template <class... Pieces>
void require(bool holds, const Pieces&... pieces) {
  if (!holds) {
    throw std::runtime_error(concat(pieces...));
  }
}

Buffer pretend_array() {
  return {displace(nullptr, kBase), 0};
}

class Model {
 public:
  Model(const Algorithm& algorithm, const Problem& problem, const Setting& setting)
      : problem_(problem),
        placement_(setting.placement),
        commutes_(setting.commutes),
        ranks_(static_cast<std::size_t>(problem.size)) {
    for (int rank = 0; rank < problem.size; ++rank) {
      Blocks blocks;
      schedule_.clear();
      algorithm.write(schedule_, setting.shape_of(problem, rank, blocks));
      schedule_.wait();
      load(rank, blocks);
      cost_.scratch_bytes = std::max(cost_.scratch_bytes, schedule_.scratch_bytes());
      ready_.push_back(rank);
    }
  }

  Cost run() {
    while (!ready_.empty()) {
      const int rank = ready_.back();
      ready_.pop_back();
      while (step(rank)) {
      }
    }
    for (int number = 0; number < problem_.size; ++number) {
      const Rank& rank = at(number);
      require(rank.next == rank.actions.size(), "rank ", number, " is stuck at step ", rank.next);
      check_result(number);
      cost_.hops = std::max(cost_.hops, rank.hops);
      cost_.bytes = std::max({cost_.bytes, rank.sent, rank.received});
    }
    for (const std::vector<int>& node : placement_.members) {
      count_network_use(node);
    }
    return cost_;
  }

 private:
  Rank& at(int rank) { return ranks_.at(static_cast<std::size_t>(rank)); }

  void count_network_use(const std::vector<int>& node) {
    Cost sum;
    for (const int number : node) {
      sum.network_messages += at(number).network_messages;
      sum.network_bytes += at(number).network_bytes;
      sum.network_ranks += at(number).uses_the_network ? 1 : 0;
    }
    cost_.network_messages = std::max(cost_.network_messages, sum.network_messages);
    cost_.network_bytes = std::max(cost_.network_bytes, sum.network_bytes);
    cost_.network_ranks = std::max(cost_.network_ranks, sum.network_ranks);
  }

  void load(int number, const Blocks& blocks) {
    Rank& rank = at(number);
    const Problem::Memory where = problem_.memory(number);
    rank.memory.resize(where.size + schedule_.scratch_bytes());
    for (std::size_t index = 0; index < where.input_count; ++index) {
      rank.memory[where.input + index] = Value::input(number, index);
    }
    const auto locate = [&](const Slice& slice) {
      std::size_t start = where.size;
      std::size_t size = schedule_.scratch_bytes();
      if (slice.area == Slice::Area::kInput || slice.area == Slice::Area::kOutput) {
        start = slice.area == Slice::Area::kInput ? where.input : where.output;
        size = slice.area == Slice::Area::kInput ? where.input_count : where.output_count;
      } else if (slice.area != Slice::Area::kScratch) {
        const View& view =
            (slice.area == Slice::Area::kInputBlock ? blocks.inputs : blocks.outputs).at(slice.block);
        start = reinterpret_cast<std::uintptr_t>(view.origin) - kBase;
        size = view.size;
      }
      require(slice.offset + slice.size <= size, "a slice of rank ", number, " lies outside its buffer");
      return static_cast<Index>(start + slice.offset);
    };
    rank.actions.reserve(schedule_.steps().size());
    for (const Step& step : schedule_.steps()) {
      const std::size_t size = step.kind == Step::Kind::kSend ? step.left.size : step.target.size;
      require(step.kind != Step::Kind::kReduce || (step.left.size == size && step.right.size == size),
              "operands differ in size");
      require(step.target.area != Slice::Area::kInput && step.target.area != Slice::Area::kInputBlock,
              "a step writes an input");
      rank.actions.push_back({step.kind, step.rank, locate(step.target), locate(step.left),
                              locate(step.right), static_cast<Index>(size)});
    }
  }

  static void check_is_free(const Rank& rank, Index first, Index size, bool writes) {
    for (const Pending& message : rank.pending) {
      const bool overlaps =
          std::max(first, message.first) < std::min(first + size, message.first + message.size);
      require(!overlaps || (message.sends && !writes), "step ", rank.next,
              " touches the memory of a pending message");
    }
  }

  bool step(int number) {
    Rank& rank = at(number);
    if (rank.next == rank.actions.size() ||
        (rank.actions[rank.next].kind == Step::Kind::kWait && !rank.pending.empty())) {
      return false;
    }
    const Action& action = rank.actions[rank.next++];
    if (action.kind == Step::Kind::kWait) {
      rank.hops = std::max(rank.hops, rank.arriving_hops);
    } else if (action.kind == Step::Kind::kSend || action.kind == Step::Kind::kReceive) {
      const bool sends = action.kind == Step::Kind::kSend;
      post(number, {sends, action.rank, sends ? action.left : action.target, action.size, rank.hops + 1});
    } else if (action.kind == Step::Kind::kReduce || action.target != action.left) {
      compute(rank, action);
    }
    return true;
  }

  static void compute(Rank& rank, const Action& action) {
    const bool reduces = action.kind == Step::Kind::kReduce;
    check_is_free(rank, action.target, action.size, true);
    for (const Index operand : {action.left, reduces ? action.right : action.left}) {
      check_is_free(rank, operand, action.size, false);
      const Index distance = std::max(operand, action.target) - std::min(operand, action.target);
      require(distance == 0 || distance >= action.size, "an operand overlaps a part of the result");
    }
    for (Index index = 0; index < action.size; ++index) {
      const Value& left = rank.memory[action.left + index];
      rank.memory[action.target + index] = reduces ? left.then(rank.memory[action.right + index]) : left;
    }
  }

  void post(int number, const Pending& mine) {
    Rank& rank = at(number);
    Rank& partner = at(mine.rank);
    check_is_free(rank, mine.first, mine.size, !mine.sends);
    const auto theirs = std::ranges::find_if(partner.pending, [&](const Pending& other) {
      return other.sends != mine.sends && other.rank == number;
    });
    if (theirs == partner.pending.end()) {
      rank.pending.push_back(mine);
      return;
    }
    require(theirs->size == mine.size, "ranks ", number, " and ", mine.rank, " disagree on a message's size");
    const auto [sender, send] = mine.sends ? std::pair(&rank, mine) : std::pair(&partner, *theirs);
    const auto [receiver, receive] = mine.sends ? std::pair(&partner, *theirs) : std::pair(&rank, mine);
    std::copy_n(sender->memory.begin() + send.first, send.size, receiver->memory.begin() + receive.first);
    sender->sent += send.size;
    receiver->received += send.size;
    if (placement_.node_at(number) != placement_.node_at(mine.rank)) {
      ++sender->network_messages;
      sender->network_bytes += send.size;
      sender->uses_the_network = receiver->uses_the_network = true;
    }
    receiver->arriving_hops = std::max(receiver->arriving_hops, send.hops);
    partner.pending.erase(theirs);
    if (partner.pending.empty()) {
      ready_.push_back(mine.rank);
    }
  }

  // The same as the last one's, if that combined the same inputs.
  const Value& combination(const Problem::Piece& piece, std::size_t index) {
    const std::tuple key{piece.first_rank, piece.ranks, piece.offset};
    if (key != cached_key_ || cached_.size() != piece.count) {
      cached_key_ = key;
      cached_.resize(piece.count);
      for (std::size_t element = 0; element < piece.count; ++element) {
        cached_[element] = Value::input(piece.first_rank, piece.offset + element);
        for (int rank = piece.first_rank + 1; rank < piece.first_rank + piece.ranks; ++rank) {
          cached_[element] = cached_[element].then(Value::input(rank, piece.offset + element));
        }
      }
    }
    return cached_[index];
  }

  void check_result(int number) {
    const std::size_t output = problem_.memory(number).output;
    std::size_t place = output;
    for (const Problem::Piece& piece : problem_.pieces(number)) {
      for (std::size_t index = 0; index < piece.count; ++index, ++place) {
        const Value& expected = combination(piece, index);
        const Value& found = at(number).memory[place];
        require(found.sum == expected.sum, "element ", place - output, " of rank ", number,
                " lacks an input, or has one twice");
        require(commutes_ || (found.factor == expected.factor && found.term == expected.term), "rank ",
                number, " has its inputs out of order");
        const int first = number < problem_.border ? 0 : problem_.border;
        require(problem_.kind != Collective::Kind::kAllreduce ||
                    found.grouping == at(first).memory[place].grouping,
                "rank ", number, " combines in another way than the first");
      }
    }
  }

  const Problem& problem_;
  const Placement& placement_;
  bool commutes_;
  Schedule schedule_;
  std::vector<Rank> ranks_;
  std::vector<int> ready_;
  Cost cost_;
  std::tuple<int, int, std::size_t> cached_key_;
  std::vector<Value> cached_;
};

}  // namespace

Shape Setting::shape_of(const Problem& problem, int rank, Blocks& blocks) const {
  Shape shape = Shape::of(problem.call(rank, pretend_array(), 1, blocks), rank, placement, segment_bytes);
  shape.commutes = commutes;
  return shape;
}

Result<Cost> check_schedules(const Algorithm& algorithm, const Problem& problem, const Setting& setting) {
  try {
    return Model(algorithm, problem, setting).run();
  } catch (const std::exception& fault) {
    return error(Code::kMismatch, algorithm.name(), ' ', problem.describe(), " on ",
                 setting.placement.node_count(), " nodes: ", fault.what());
  }
}

}  // namespace weft::coll
