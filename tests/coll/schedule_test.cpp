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

// Nodes of three; ranks dealt out to three nodes in turn; nodes of 1, 2, 3, 4, 5, 1, 2... ranks; and nodes of
// uneven sizes whose ranks lie here and there.
enum class Spread : std::uint8_t { kEven, kDealt, kUneven, kScattered };
constexpr Spread kSpreads[] = {Spread::kEven, Spread::kDealt, Spread::kUneven, Spread::kScattered};

std::uint64_t node_of(std::size_t rank, Spread spread) {
  constexpr std::uint64_t kGrowing[] = {0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4};
  constexpr std::uint64_t kMixed[] = {0, 1, 1, 0, 2, 1, 3, 3, 1, 0, 4, 3, 1, 3, 1};
  switch (spread) {
    case Spread::kEven:
      return rank / 3;
    case Spread::kDealt:
      return rank % 3;
    default:
      return rank / 15 * 5 + (spread == Spread::kUneven ? kGrowing[rank % 15] : kMixed[rank % 15]);
  }
}

Placement placement_of(int size, Spread spread = Spread::kEven) {
  std::vector<std::uint64_t> nodes(static_cast<std::size_t>(size));
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    nodes[rank] = node_of(rank, spread);
  }
  return Placement(nodes);
}

bool fits(const Algorithm& algorithm, const Problem& problem, const Setting& setting) {
  Blocks blocks;
  return algorithm.fits(setting.shape_of(problem, problem.root, blocks));
}

// Small segments cut the data up. An algorithm that needs it whole gets the least that it accepts.
std::size_t tight_segment(const Algorithm& algorithm, const Problem& problem, const Placement& placement) {
  Blocks blocks;
  const Shape shape = Setting{placement, 1}.shape_of(problem, problem.root, blocks);
  std::size_t held_bytes = 8;
  if ((algorithm.needs & Algorithm::kSmallWhole) != 0) {
    held_bytes = shape.whole_bytes();
  } else if ((algorithm.needs & Algorithm::kSmallNode) != 0) {
    held_bytes = shape.size_bytes * placement.most_on_a_node;
  }
  return std::max<std::size_t>(divide_up(held_bytes, 2), 1);
}

// Gives the number of checks.
int check_variants(const Algorithm& algorithm, Problem problem, const Placement& placement) {
  int checks = 0;
  for (int variant = 0; variant < 8; ++variant) {
    problem.is_in_place = (variant & 1) != 0;
    problem.has_uneven_shares = (variant & 2) != 0;
    const bool commutes = (variant & 4) == 0;
    if ((problem.has_uneven_shares && problem.kind != kReduceScatter) ||
        (!commutes && !reduces(problem.kind))) {
      continue;
    }
    const Setting setting{placement, tight_segment(algorithm, problem, placement), commutes};
    if (!fits(algorithm, problem, setting)) {
      continue;
    }
    Result<Cost> checked = check_schedules(algorithm, problem, setting);
    EXPECT_TRUE(succeeds(checked.status()));
    const Cost cost = checked.ok() ? *checked : Cost();
    EXPECT_LE(cost.scratch_bytes, Shape::kMostScratchSegments * setting.segment_bytes)
        << algorithm.name() << ' ' << problem.describe();
    EXPECT_TRUE(algorithm.name() != "leaders" || cost.network_ranks <= 1) << problem.describe();
    ++checks;
  }
  return checks;
}

// Only an algorithm with leaders looks at the placement.
int check_placements(const Algorithm& algorithm, const Problem& problem) {
  int checks = 0;
  for (const Spread spread : kSpreads) {
    if (spread == Spread::kEven || (algorithm.needs & Algorithm::kNodes) != 0) {
      checks += check_variants(algorithm, problem, placement_of(problem.size, spread));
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
            checks += check_placements(algorithm, {kind, size, root, count});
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
      const Placement placement = placement_of(size);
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
      const Placement placement = placement_of(size);
      for (std::size_t count = 1; count < (std::size_t{1} << 34); count *= 8) {
        for (const bool commutes : {false, true}) {
          Blocks blocks;
          const Shape shape =
              Setting{placement, 512 * kKiB, commutes}.shape_of({kind, size, 0, count}, 0, blocks);
          EXPECT_TRUE(default_algorithm(shape).fits(shape) && default_algorithm(shape).kind == kind);
        }
      }
    }
  }
}

std::string_view choice_for(Collective::Kind kind, int size, std::size_t count, Spread spread = Spread::kEven,
                            bool commutes = true) {
  const Placement placement = placement_of(size, spread);
  Blocks blocks;
  const Setting setting{placement, 512 * kKiB, commutes};
  return default_algorithm(setting.shape_of({kind, size, 0, count}, 0, blocks)).name();
}

TEST(Schedules, AcrossNodesSmallCallsGoThroughLeaders) {
  for (const Collective::Kind kind : all_kinds()) {
    // In the others, no leader knows the sizes of its neighbours' blocks.
    const bool has_leaders = !has_blocks(kind) || kind == kAllgatherv;
    EXPECT_EQ(choice_for(kind, 12, 8) == "leaders", has_leaders) << name_of(kind);
    EXPECT_NE(choice_for(kind, 3, 8), "leaders") << name_of(kind);
  }
  EXPECT_EQ(choice_for(kReduceScatter, 12, 8, Spread::kUneven, false), "leaders");
  EXPECT_EQ(choice_for(kReduceScatter, 12, 8, Spread::kDealt, false), "doubling");
  EXPECT_EQ(choice_for(kScan, 12, 8, Spread::kDealt), "doubling");
}

TEST(Schedules, LeadersGiveWayWhereTheyCostMore) {
  EXPECT_EQ(choice_for(kReduceScatter, 12, 64 * kKiB), "pairwise");
  EXPECT_EQ(choice_for(kScan, 12, 64 * kMiB), "chain");
  EXPECT_EQ(choice_for(kAllgatherv, 12, 128 * kKiB), "ring");
  EXPECT_EQ(choice_for(kAlltoall, 12, 16 * kKiB), "flat");
  EXPECT_EQ(choice_for(kAlltoall, 300, 8), "bruck");                 // many nodes
  EXPECT_EQ(choice_for(kAlltoall, 96, 8, Spread::kDealt), "bruck");  // many blocks to sort
}

TEST(Schedules, ATreesLinksAreWorkedOutOnce) {
  TreeCache cache;
  const Tree first = cache.tree(Tree::Form::kBinomial, Ranks::range(0, 8, 4));
  const Tree flat = cache.tree(Tree::Form::kFlat, Ranks::range(0, 8, 4));
  const Tree again = cache.tree(Tree::Form::kBinomial, Ranks::range(10, 8, 14));
  EXPECT_EQ(std::vector(again.children.begin(), again.children.end()), (std::vector{5, 6}));
  EXPECT_EQ(again.children.data(), first.children.data());
  EXPECT_EQ(again.ranks[again.parent], 10);
  EXPECT_TRUE(flat.children.empty());
}

// ---- The check itself

Status check_faulty(void (*write)(Schedule&, const Shape&)) {
  const Placement placement = placement_of(2);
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

TEST(Schedules, EveryRankThatUsesTheNetworkIsCounted) {
  const Placement placement = placement_of(6);
  Result<Cost> cost =
      check_schedules(*find_algorithm(kAlltoall, "flat"), {kAlltoall, 6, 0, 2}, {placement, 4});
  ASSERT_TRUE(succeeds(cost.status()));
  EXPECT_EQ(cost->network_ranks, 3U);
  EXPECT_EQ(cost->network_messages, 9U);
  EXPECT_EQ(cost->network_bytes, 18U);
}

// ---- Many ranks

struct Bound {
  std::size_t hops;
  std::size_t bytes;
  bool is_quadratic = false;  // all ranks' steps or data together
};

// For n ranks, three to a node, with blocks of b bytes in one segment.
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
  const Bounds scans = {
      {"doubling", {log2, log2 * b}}, {"chain", {n - 1, b}}, {"leaders", {log2 + 2, (log2 + 1) * b}}};
  const Bounds gathers = {{"flat", {1, rest}}, {"binomial", {log2, rest}}, {"leaders", {log2 + 1, rest}}};
  const Bounds allgathers = {{"ring", {n - 1, rest, true}},
                             {"flat", {windows, rest, true}},
                             {"bruck", {log2, rest, true}},
                             {"leaders", {log2 + 3, 3 * n * b, true}}};
  const Bounds alltoalls = {{"flat", {windows, rest, true}},
                            {"pairwise", {n - 1, rest, true}},
                            {"bruck", {log2, log2 * n * b / 2, true}},
                            {"leaders", {n / 3 / 32 + 3, 5 * n * b, true}}};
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
        {"ring", {n - 1, rest, true}},
        {"leaders", {log2 + 2, (log2 + 2) * n * b, true}}}},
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

// What a node may send to the others, for blocks of at most b bytes in one segment.
Cost network_bound_of(Collective::Kind kind, const Placement& placement, std::size_t b) {
  const std::size_t nodes = placement.members.size();
  const std::size_t whole = placement.node_of.size() * b;
  const auto rounds = static_cast<std::size_t>(std::bit_width(nodes - 1));
  // These send a message for each run of consecutive ranks, and a ring's end cuts one in two.
  const std::size_t runs = placement.is_in_rank_order ? 2 * rounds + 2 : whole / b;
  switch (kind) {
    case kReduceScatter:
      return {.network_messages = rounds, .network_bytes = rounds * whole};
    case kGather:
    case kScatter:
    case kAllgather:
      return {.network_messages = runs, .network_bytes = 2 * whole};
    case kAllgatherv:
      return {.network_messages = 2 * rounds, .network_bytes = 2 * whole};
    case kAlltoall:
      return {.network_messages = nodes - 1, .network_bytes = placement.most_on_a_node * whole};
    default:
      return {.network_messages = rounds, .network_bytes = rounds * b};
  }
}

void check_network_use(const Problem& problem, const Placement& placement, const Cost& cost) {
  const Cost bound = network_bound_of(problem.kind, placement, problem.count);
  EXPECT_EQ(cost.network_ranks, 1U) << problem.describe();
  EXPECT_LE(cost.network_messages, bound.network_messages) << problem.describe();
  EXPECT_LE(cost.network_bytes, bound.network_bytes) << problem.describe();
}

// Up and down a node's tree, and a leader's rounds between.
std::size_t leaders_hops(Collective::Kind kind, const Placement& placement) {
  const std::size_t nodes = placement.members.size();
  const std::size_t across = kind == kAlltoall ? nodes / 32 : std::bit_width(nodes - 1);
  return 2 * std::bit_width(placement.most_on_a_node - 1) + across + 1;
}

void check_leaders_on(const Placement& placement, bool with_quadratic_ones) {
  const std::size_t size = placement.node_of.size();
  for (const Collective::Kind kind : all_kinds()) {
    const Algorithm* leaders = find_algorithm(kind, "leaders");
    const Problem problem{kind, static_cast<int>(size), has_root(kind) ? static_cast<int>(size / 3) : 0, 1};
    const Setting setting{placement, 512 * kKiB};
    if (leaders == nullptr || !fits(*leaders, problem, setting) ||
        (bound_of(*leaders, size, 1).is_quadratic && !with_quadratic_ones)) {
      continue;
    }
    Result<Cost> cost = check_schedules(*leaders, problem, setting);
    ASSERT_TRUE(succeeds(cost.status()));
    EXPECT_LE(cost->hops, leaders_hops(kind, placement)) << problem.describe();
    check_network_use(problem, placement, *cost);
  }
}

void check_bounds(int size, bool with_quadratic_ones) {
  const Placement placement = placement_of(size);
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
      if (algorithm.name() == "leaders") {
        check_network_use(problem, placement, *cost);
      }
    }
  }
  for (const Spread spread : {Spread::kDealt, Spread::kUneven, Spread::kScattered}) {
    check_leaders_on(placement_of(size, spread), with_quadratic_ones);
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
