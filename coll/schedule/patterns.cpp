#include "coll/schedule/patterns.h"

#include <algorithm>
#include <bit>

namespace weft::coll {
namespace {

// The first ranks pair up, until a power of two is left to play. The even one of a pair sits out.
class Tournament {
 public:
  Tournament(Schedule& schedule, const Ranks& ranks, const Operands& operands)
      : schedule_(schedule),
        ranks_(ranks),
        operands_(operands),
        players_(static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks.size())))),
        pairs_(ranks.size() - players_),
        so_far_(operands.input) {}

  // False for a rank that sits out, whose part is then written.
  bool begin() {
    const int self = ranks_.self();
    if (is_paired() && self % 2 == 0) {
      schedule_.send(ranks_[self + 1], operands_.input);
      schedule_.wait();
      schedule_.receive(ranks_[self + 1], operands_.result);
      return false;
    }
    if (is_paired()) {
      schedule_.receive(ranks_[self - 1], incoming(so_far_.size));
      combine(self - 1, 0, so_far_.size);
    }
    return true;
  }

  void end() {
    schedule_.copy(so_far_, operands_.result);
    if (is_paired()) {
      schedule_.send(ranks_[ranks_.self() - 1], operands_.result);
    }
  }

  int players() const { return players_; }
  int opponent(int distance) const {
    const int player = (is_paired() ? ranks_.self() / 2 : ranks_.self() - pairs_) ^ distance;
    return player < pairs_ ? 2 * player + 1 : player + pairs_;
  }
  Slice so_far() const { return so_far_; }
  Slice incoming(std::size_t size_bytes) const { return operands_.incoming.part(0, size_bytes); }

  // Both partners put the lower one's operand on the left.
  void combine(int place, std::size_t offset, std::size_t length) {
    const Slice mine = so_far_.part(offset, length);
    const bool is_lower = place < ranks_.self();
    schedule_.wait();
    schedule_.reduce(is_lower ? incoming(length) : mine, is_lower ? mine : incoming(length),
                     operands_.result.part(offset, length));
    so_far_ = operands_.result;
  }

 private:
  bool is_paired() const { return ranks_.self() < 2 * pairs_; }

  Schedule& schedule_;
  const Ranks& ranks_;
  const Operands& operands_;
  int players_;
  int pairs_;
  Slice so_far_;
};

std::vector<int> leaders_in(const Placement& placement, int root) {
  std::vector<int> leaders = placement.first_ranks();
  leaders[static_cast<std::size_t>(placement.node_at(root))] = root;
  return leaders;
}

}  // namespace

void disseminate(Schedule& schedule, const Ranks& ranks) {
  for (int distance = 1; distance < ranks.size(); distance *= 2) {
    schedule.send(ranks.ahead(distance), {});
    schedule.receive(ranks.ahead(-distance), {});
    schedule.wait();
  }
}

void report_up(Schedule& schedule, const Tree& tree) {
  for (const int child : tree.children) {
    schedule.receive(tree.ranks[child], {});
  }
  schedule.wait();
  if (tree.parent != Tree::kNoParent) {
    schedule.send(tree.ranks[tree.parent], {});
  }
}

void broadcast_down(Schedule& schedule, const Tree& tree, Slice data) {
  if (tree.parent != Tree::kNoParent) {
    schedule.receive(tree.ranks[tree.parent], data);
    schedule.wait();
  }
  for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) {
    schedule.send(tree.ranks[*child], data);
  }
}

Slice reduce_up(Schedule& schedule, const Tree& tree, const Operands& operands) {
  const Slice incoming = operands.incoming.part(0, operands.input.size);
  Slice so_far = operands.input;
  for (const int child : tree.children) {
    schedule.receive(tree.ranks[child], incoming);
    schedule.wait();
    schedule.reduce(so_far, incoming, operands.result);
    so_far = operands.result;
  }
  if (tree.parent != Tree::kNoParent) {
    schedule.send(tree.ranks[tree.parent], so_far);
  }
  return so_far;
}

void allreduce_by_doubling(Schedule& schedule, const Ranks& ranks, const Operands& operands) {
  Tournament tournament(schedule, ranks, operands);
  if (!tournament.begin()) {
    return;
  }
  for (int distance = 1; distance < tournament.players(); distance *= 2) {
    const int opponent = tournament.opponent(distance);
    schedule.receive(ranks[opponent], tournament.incoming(operands.input.size));
    schedule.send(ranks[opponent], tournament.so_far());
    tournament.combine(opponent, 0, operands.input.size);
  }
  tournament.end();
}

// Rabenseifner's: a reduce-scatter by halving, and an all-gather that retraces it.
void allreduce_by_halving(Schedule& schedule, const Ranks& ranks, const Operands& operands,
                          std::size_t element_bytes) {
  struct Split {
    int opponent;
    Slice kept;  // both have offsets within the operands
    Slice given;
  };

  Tournament tournament(schedule, ranks, operands);
  if (!tournament.begin()) {
    return;
  }
  std::vector<Split> splits;
  Slice rest{.size = operands.input.size};
  for (int distance = 1; distance < tournament.players(); distance *= 2) {
    const int opponent = tournament.opponent(distance);
    const int half = opponent < ranks.self() ? 1 : 0;
    const Slice given = share_of(rest, 1 - half, 2, element_bytes);
    rest = share_of(rest, half, 2, element_bytes);
    splits.push_back({opponent, rest, given});
    schedule.receive(ranks[opponent], tournament.incoming(rest.size));
    schedule.send(ranks[opponent], tournament.so_far().part(given.offset, given.size));
    tournament.combine(opponent, rest.offset, rest.size);
  }
  for (auto split = splits.rbegin(); split != splits.rend(); ++split) {
    schedule.receive(ranks[split->opponent], operands.result.part(split->given.offset, split->given.size));
    schedule.send(ranks[split->opponent], operands.result.part(split->kept.offset, split->kept.size));
    schedule.wait();
  }
  tournament.end();
}

// A reduce-scatter and an all-gather. One rank finishes each share.
void allreduce_by_ring(Schedule& schedule, const Ranks& ranks, const Operands& operands,
                       std::size_t element_bytes) {
  const auto share = [&](Slice whole, int place) {
    return share_of(whole, place, ranks.size(), element_bytes);
  };
  if (ranks.size() == 1) {
    schedule.copy(operands.input, operands.result);
  }
  for (int round = 0; round < ranks.size() - 1; ++round) {
    const int arriving = ranks.place_ahead(-round - 2);
    const Slice mine = share(operands.input, arriving);
    const Slice incoming = operands.incoming.part(0, mine.size);
    schedule.receive(ranks.ahead(-1), incoming);
    schedule.send(ranks.ahead(1),
                  share(round == 0 ? operands.input : operands.result, ranks.place_ahead(-round - 1)));
    schedule.wait();
    schedule.reduce(incoming, mine, share(operands.result, arriving));
  }
  pass_around(schedule, ranks, [&](int place) { return share(operands.result, place); });
}

Slice share_of(Slice whole, int place, int places, std::size_t element_bytes) {
  const std::size_t share_bytes =
      round_up(divide_up(whole.size, static_cast<std::size_t>(places)), element_bytes);
  return whole.clipped(static_cast<std::size_t>(place) * share_bytes, share_bytes);
}

Levels::Levels(const Shape& shape, int root)
    : placement_(*shape.placement),
      root_node_(placement_.node_at(root)),
      leaders_(leaders_in(placement_, root)),
      node_(members_of(placement_.node_at(shape.rank), shape.rank)) {}

Ranks Levels::node_at(int place) const {
  const int node = (root_node_ + place) % placement_.node_count();
  return members_of(node, leaders_[static_cast<std::size_t>(node)]);
}

Ranks Levels::members_of(int node, int own_rank) const {
  const auto index = static_cast<std::size_t>(node);
  const int leader = Ranks::listed(placement_.members[index], leaders_[index]).self();
  return Ranks::listed(placement_.members[index], own_rank).from(leader);
}

}  // namespace weft::coll
