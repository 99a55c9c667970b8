// Checks all ranks' direct schedules in one thread. Ranks run one after the other, which is as good as any
// order if none touches what another writes.

#include <gtest/gtest.h>

#include "coll/direct/direct_algorithms.h"
#include "host/base/hash.h"
#include "tests/coll/problem.h"

namespace weft::coll {
namespace {

using Step = DirectSchedule::Step;

constexpr std::size_t kSegmentBytes = 16;
constexpr int kNobody = -1;
constexpr int kSeveral = -2;

std::uint64_t input_of(int rank, std::size_t index) {
  return hash_combine(hash_combine(1, static_cast<std::uint64_t>(rank)), index);
}

class DirectModel {
 public:
  // A copy may take effect at any time up to its wait.
  enum class Copies { kAtOnce, kLateAndReversed };

  DirectModel(const Problem& problem, Copies copies) : problem_(problem), copies_(copies) {
    for (int rank = 0; rank < problem.size; ++rank) {
      const Problem::Memory& where = where_.emplace_back(problem.memory(rank));
      std::vector<Cell>& cells = memory_.emplace_back(where.size);
      for (std::size_t index = 0; index < where.input_count; ++index) {
        cells[where.input + index].value = input_of(rank, index);
      }
    }
  }

  // Ranks map the memory of those on their node.
  void run(const Placement& placement) {
    for (rank_ = 0; rank_ < problem_.size; ++rank_) {
      Blocks blocks;
      const Collective call = problem_.call(rank_, {displace(nullptr, 4096), 0}, 1, blocks);
      schedule_.clear();
      write_directly(schedule_, Shape::of(call, rank_, placement, kSegmentBytes),
                     [&](int other) { return placement.node_at(other) == placement.node_at(rank_); });
      schedule_.wait();
      scratch_.assign(schedule_.scratch_bytes(), {});
      is_bounded_ &= scratch_.size() <=
                     std::max<std::size_t>(Shape::kMostScratchSegments * kSegmentBytes, problem_.size + 1);
      for (const Step& step : schedule_.steps()) {
        take(step, placement);
      }
    }
  }

  testing::AssertionResult is_right() const {
    if (has_race_ || !is_bounded_ || loads_from_afar_) {
      return testing::AssertionFailure()
             << "race " << has_race_ << ", bounded " << is_bounded_ << ", far load " << loads_from_afar_;
    }
    for (int rank = 0; rank < problem_.size; ++rank) {
      std::size_t place = where_[rank].output;
      for (const Problem::Piece& piece : problem_.pieces(rank)) {
        for (std::size_t index = piece.offset; index < piece.offset + piece.count; ++index) {
          if (memory_[rank][place++].value != expected(piece, index)) {
            return testing::AssertionFailure() << "rank " << rank << " has a wrong output";
          }
        }
      }
    }
    return testing::AssertionSuccess();
  }

 private:
  struct Cell {
    std::uint64_t value = 0;
    int toucher = kNobody;
    bool is_written = false;
  };

  static std::uint64_t expected(const Problem::Piece& piece, std::size_t index) {
    std::uint64_t value = input_of(piece.first_rank, index);
    for (int rank = piece.first_rank + 1; rank < piece.first_rank + piece.ranks; ++rank) {
      value = hash_combine(value, input_of(rank, index));
    }
    return value;
  }

  Cell& cell_at(const Site& site, std::size_t index) {
    if (site.slice.area == Slice::Area::kScratch) {
      return scratch_.at(site.slice.offset + index);
    }
    const Problem::Memory& where = where_[site.rank];
    const std::size_t start = site.slice.area == Slice::Area::kInput ? where.input : where.output;
    return memory_[site.rank].at(start + site.slice.offset + index);
  }

  std::uint64_t& touch(const Site& site, std::size_t index, bool writes) {
    Cell& cell = cell_at(site, index);
    cell.toucher = cell.toucher == kNobody || cell.toucher == rank_ ? rank_ : kSeveral;
    cell.is_written |= writes;
    has_race_ |= cell.is_written && cell.toucher == kSeveral;
    return cell.value;
  }

  void take(const Step& step, const Placement& placement) {
    if (step.kind == Step::Kind::kFold) {
      fold(step, placement);
      return;
    }
    if (step.kind == Step::Kind::kCopy) {
      pending_.push_back(step);
    }
    for (; !pending_.empty() && (step.kind == Step::Kind::kWait || copies_ == Copies::kAtOnce);
         pending_.pop_back()) {
      copy(pending_.back().from, pending_.back().to);
    }
  }

  void copy(const Site& from, const Site& to) {
    for (std::size_t index = 0; index < from.slice.size && &cell_at(from, 0) != &cell_at(to, 0); ++index) {
      touch(to, index, true) = touch(from, index, false);
    }
  }

  void fold(const Step& step, const Placement& placement) {
    for (std::size_t index = 0; index < step.to.slice.size; ++index) {
      std::uint64_t value = 0;
      for (int number = 0; number < step.operand_count; ++number) {
        const Site& operand = schedule_.operand(step, number);
        loads_from_afar_ |= placement.node_at(operand.rank) != placement.node_at(rank_);
        const std::uint64_t term = touch(operand, index, false);
        value = number == 0 ? term : hash_combine(value, term);
      }
      touch(step.to, index, true) = value;
      touch(step.from, index, true) = value;
    }
  }

  const Problem& problem_;
  Copies copies_;
  std::vector<Problem::Memory> where_;
  std::vector<std::vector<Cell>> memory_;

  int rank_ = 0;
  DirectSchedule schedule_;
  std::vector<Cell> scratch_;
  std::vector<Step> pending_;

  bool has_race_ = false;
  bool is_bounded_ = true;
  bool loads_from_afar_ = false;
};

void check(const Problem& problem, const Placement& placement) {
  for (const auto copies : {DirectModel::Copies::kAtOnce, DirectModel::Copies::kLateAndReversed}) {
    DirectModel model(problem, copies);
    model.run(placement);
    EXPECT_TRUE(model.is_right()) << problem.describe();
  }
}

TEST(DirectSchedules, CombineInRankOrderAndNeverRace) {
  for (const int size : {1, 2, 3, 4, 5, 9, 17}) {
    std::vector<std::uint64_t> nodes(size);
    for (int rank = 0; rank < size; ++rank) {
      nodes[rank] = rank / 3;
    }
    const Placement placement(nodes);
    for (const Collective::Kind kind : all_kinds()) {
      const int roots = has_root(kind) ? size : 1;
      for (int root = 0; root < roots && kind != Collective::Kind::kBarrier && !has_blocks(kind); ++root) {
        for (const std::size_t count : {0, 1, 67}) {
          check({kind, size, root, count, false, root == 0 && count == 1}, placement);
          check({kind, size, root, count, true, root == 0 && count != 1}, placement);
        }
      }
    }
  }
}

}  // namespace
}  // namespace weft::coll
