#include <bit>
#include <functional>
#include <map>

#include "tests/coll/model.h"
#include "tests/support/cluster.h"

namespace weft::coll {
namespace {

using enum Collective::Kind;
using test::fails_with;
using test::succeeds;

// Nodes of three, or ranks dealt out to three nodes in turn.
Placement placement_of(int size, bool is_dealt) {
  std::vector<std::uint64_t> nodes(static_cast<std::size_t>(size));
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    nodes[rank] = is_dealt ? rank % 3 : rank / 3;
  }
  return Placement(nodes);
}

bool fits(const Algorithm& algorithm, const Problem& problem, const Setting& setting) {
  Blocks blocks;
  return algorithm.fits(setting.shape_of(problem, problem.root, blocks));
}

// Gives the number of checks.
int check_variants(const Algorithm& algorithm, Problem problem) {
  int checks = 0;
  for (int variant = 0; variant < 8; ++variant) {
    problem.is_in_place = (variant & 1) != 0;
    problem.has_uneven_shares = problem.kind == kReduceScatter && (variant & 2) != 0;
    const Placement placement = placement_of(problem.size, (variant & 2) != 0);
    // Small segments cut the data up, unless the algorithm needs it whole.
    const bool is_whole = (algorithm.needs & Algorithm::kSmallWhole) != 0;
    const std::size_t segment_bytes =
        is_whole ? std::max<std::size_t>(divide_up(problem.count * problem.size, 2), 1) : 4;
    const Setting setting{placement, segment_bytes, (variant & 4) == 0};
    if (fits(algorithm, problem, setting) && (setting.commutes || reduces(problem.kind))) {
      Result<Cost> cost = check_schedules(algorithm, problem, setting);
      EXPECT_TRUE(succeeds(cost.status()));
      EXPECT_LE(cost.ok() ? cost->scratch_bytes : 0, Shape::kMostScratchSegments * segment_bytes)
          << algorithm.name() << ' ' << problem.describe();
      ++checks;
    }
  }
  return checks;
}

TEST(Schedules, EveryAlgorithmGivesEachRankItsResultInBoundedScratch) {
  for (const Collective::Kind kind : all_kinds()) {
    for (const Algorithm& algorithm : algorithms_for(kind)) {
      int checks = 0;
      for (const int size : {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 40}) {
        for (int root = 0; root < (has_root(kind) ? size : 1) && !HasFailure(); root += size == 40 ? 13 : 1) {
          for (const std::size_t count : {0, 1, 5, 41}) {
            checks += check_variants(algorithm, {kind, size, root, count});
          }
        }
      }
      EXPECT_GT(checks, 0) << algorithm.name();
    }
  }
}

TEST(Schedules, TwoGroupsGetEachOthersInputs) {
  for (const Collective::Kind kind : all_kinds()) {
    for (const auto& [size, border] : {std::pair{2, 1}, {3, 1}, {5, 3}, {11, 4}}) {
      const Placement placement = placement_of(size, false);
      for (int root = 0;
           root < (has_root(kind) ? size : 1) && kind != kScan && kind != kExscan && kind != kNeighbours;
           ++root) {
        for (const std::size_t count : {0, 1, 14}) {
          const Problem problem{kind, size, root, count, false, kind == kReduceScatter && count == 1, border};
          EXPECT_TRUE(
              succeeds(check_schedules(algorithm_between_groups(), problem, {placement, 4, false}).status()));
        }
      }
    }
  }
}

TEST(Schedules, TheBuiltInChoiceAlwaysFits) {
  for (const Collective::Kind kind : all_kinds()) {
    for (const int size : {1, 2, 5, 64}) {
      const Placement placement = placement_of(size, false);
      for (std::size_t count = 1; count < (std::size_t{1} << 34); count *= 8) {
        for (const bool commutes : {false, true}) {
          const Shape shape{
              .kind = kind, .size = size, .size_bytes = count, .commutes = commutes, .placement = &placement};
          EXPECT_TRUE(default_algorithm(shape).fits(shape) && default_algorithm(shape).kind == kind);
        }
      }
    }
  }
}

// ---- The check itself

Status check_faulty(void (*write)(Schedule&, const Shape&)) {
  const Placement placement = placement_of(2, false);
  return check_schedules({kAllreduce, "messages, faulty", write}, {kAllreduce, 2, 0, 1},
                         {placement, 4, false})
      .status();
}

TEST(Schedules, FaultyOnesAreCaught) {
  const auto buffered = [](Schedule& schedule, const Shape& shape) {
    schedule.send(1 - shape.rank, shape.input());
    schedule.wait();
    schedule.receive(1 - shape.rank, shape.output());
  };
  const auto early = [](Schedule& schedule, const Shape& shape) {
    schedule.receive(1 - shape.rank, shape.output());
    schedule.reduce(shape.input(), shape.output(), shape.output());
  };
  const auto own_first = [](Schedule& schedule, const Shape& shape) {
    schedule.receive(1 - shape.rank, shape.output());
    schedule.send(1 - shape.rank, shape.input());
    schedule.wait();
    schedule.reduce(shape.input(), shape.output(), shape.output());
  };
  const auto alone = [](Schedule& schedule, const Shape& shape) {
    schedule.copy(shape.input(), shape.output());
  };
  EXPECT_TRUE(fails_with(check_faulty(buffered), Code::kMismatch, "stuck"));
  EXPECT_TRUE(fails_with(check_faulty(early), Code::kMismatch, "pending message"));
  EXPECT_TRUE(fails_with(check_faulty(own_first), Code::kMismatch, "out of order"));
  EXPECT_TRUE(fails_with(check_faulty(alone), Code::kMismatch, "lacks an input"));
}

// ---- Many ranks

struct Bound {
  std::size_t hops;
  std::size_t bytes;
  bool is_quadratic = false;  // all ranks' steps or data together
};

// For n ranks with blocks of b bytes in one segment.
Bound bound_of(const Algorithm& algorithm, std::size_t n, std::size_t b) {
  const auto log2 = static_cast<std::size_t>(std::bit_width(n - 1));
  const std::size_t log4 = (log2 + 1) / 2;
  const std::size_t rest = (n - 1) * b;
  const std::size_t windows = n / 32 + 1;
  using Bounds = std::map<std::string_view, Bound>;
  const Bounds trees = {{"binomial", {log2, log2 * b}},
                        {"knomial", {log4, 3 * log4 * b}},
                        {"flat", {1, rest}},
                        {"chain", {n - 1, b}},
                        {"scatter-ring", {n - 1, b + 1, true}},
                        {"leaders", {log2 + 1, (log2 + 1) * b}}};
  const Bounds scans = {{"doubling", {log2, log2 * b}}, {"chain", {n - 1, b}}};
  const Bounds gathers = {{"flat", {1, rest}}, {"binomial", {log2, rest}}, {"leaders", {log2 + 1, rest}}};
  const Bounds allgathers = {{"ring", {n - 1, rest, true}},
                             {"flat", {windows, rest, true}},
                             {"bruck", {log2, rest, true}},
                             {"leaders", {log2 + 3, 3 * n * b, true}}};
  const Bounds alltoalls = {{"flat", {windows, rest, true}},
                            {"pairwise", {n - 1, rest, true}},
                            {"bruck", {log2, log2 * n * b / 2, true}}};
  const std::map<Collective::Kind, Bounds> all = {
      {kBarrier, {{"dissemination", {log2, 0}}, {"knomial", {2 * log4, 0}}, {"leaders", {log2 + 2, 0}}}},
      {kBroadcast, trees},
      {kAllreduce,
       {{"doubling", {log2 + 1, log2 * b}},
        {"halving", {2 * log2, 3 * b + 2 * log2}},
        {"ring", {2 * (n - 1), 2 * b, true}},
        {"binomial", {2 * log2, log2 * b}},
        {"leaders", {log2 + 3, (log2 + 2) * b}}}},
      {kReduce, trees},
      {kReduceScatter,
       {{"doubling", {log2 + 1, log2 * n * b, true}},
        {"pairwise", {n - 1, rest, true}},
        {"ring", {n - 1, rest, true}}}},
      {kScan, scans},
      {kExscan, scans},
      {kGather, gathers},
      {kScatter, gathers},
      {kAllgather, allgathers},
      {kAlltoall, alltoalls},
      {kGatherv, gathers},
      {kScatterv, gathers},
      {kAllgatherv, allgathers},
      {kAlltoallv, alltoalls},
      {kNeighbours, {{"flat", {1, 3 * b}}}}};
  return all.at(algorithm.kind).at(algorithm.name());
}

void check_bounds(int size, bool with_quadratic_ones) {
  const Placement placement = placement_of(size, false);
  for (const Collective::Kind kind : all_kinds()) {
    for (const Algorithm& algorithm : algorithms_for(kind)) {
      // Enough to share out, where that is done.
      const std::size_t count = kind == kAllreduce || kind == kBroadcast ? std::min(size, 500) : 1;
      const Bound bound = bound_of(algorithm, static_cast<std::size_t>(size), count);
      if (bound.is_quadratic && !with_quadratic_ones) {
        continue;
      }
      const Problem problem{kind, size, has_root(kind) ? size / 3 : 0, count};
      Result<Cost> cost = check_schedules(algorithm, problem, {placement, 512 * kKiB});
      ASSERT_TRUE(succeeds(cost.status()));
      EXPECT_LE(cost->hops, bound.hops) << algorithm.name() << ' ' << problem.describe();
      EXPECT_LE(cost->bytes, bound.bytes) << algorithm.name() << ' ' << problem.describe();
    }
  }
}

TEST(Schedules, StepsAndBytesMeetTheKnownBounds) {
  for (const int size : {7, 64, 100}) {
    check_bounds(size, true);
  }
}

TEST(LargeSchedules, ThoseOfLinearSizeMeetTheirBoundsWith4096Ranks) {
  check_bounds(1000, false);
  check_bounds(4096, false);
}

// It takes minutes and some GiB.
TEST(HugeSchedules, AllMeetTheirBoundsWith4096Ranks) {
  check_bounds(4096, true);
}

}  // namespace
}  // namespace weft::coll
