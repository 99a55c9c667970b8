#include "host/topology/placement.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "host/topology/cpu_tree.h"
#include "tests/tools/launch.h"
#include "tools/mpiexec/binding.h"

namespace weft::test {
namespace {

using Shares = std::vector<CpuSet>;
using testing::IsEmpty;

CpuSet first_cpus(int count) {
  CpuSet cpus(count);
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

Shares shares_of(const std::string& machine, const CpuSet& allowed, int rank_count) {
  Result<Shares> shares = share_cpus(allowed, rank_count, machine);
  EXPECT_TRUE(shares.ok()) << shares.status().message();
  return shares.ok() ? *shares : Shares();
}

// The CPUs of each rank of a real job.
Shares bindings(const Words& launcher_command) {
  const CommandResult result = run({launcher_command + Words{built("tests/bin/show_cpus")}});
  EXPECT_EQ(result.errors, "");
  Shares shares;
  for (const std::string& line : lines_of(result.output)) {
    std::istringstream numbers(line);
    shares.emplace_back(std::istream_iterator<int>(numbers), std::istream_iterator<int>());
  }
  std::sort(shares.begin(), shares.end());
  return shares;
}

TEST(Binding, OneRankTooManyRanksAndBindToNoneKeepAllCpus) {
  const CpuSet allowed = allowed_cpus();
  EXPECT_EQ(bindings({mpiexec_path(), "-n", "1"}), Shares(1, allowed));
  EXPECT_EQ(bindings({mpiexec_path(), "--bind-to", "none", "-n", "2"}), Shares(2, allowed));
  const std::string last = concat(allowed.back());
  EXPECT_EQ(bindings({"taskset", "-c", last, mpiexec_path(), "-n", "5"}), Shares(5, {allowed.back()}));
}

#if WEFT_HAVE_HWLOC

// Two packages of two cores, whose threads are i and i + 4.
Shares bound_by(std::string_view binding, std::string_view mapping, int rank_count) {
  const std::string synthetic = "pack:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)";
  const Machine machine{.allowed = *read_cpu_tree(first_cpus(8), synthetic),
                        .packages = {{0, {0, 1, 4, 5}}, {1, {2, 3, 6, 7}}}};
  launcher::Placement placement;
  EXPECT_TRUE(launcher::parse_mapping(mapping, placement).ok());
  EXPECT_TRUE(binding.empty() || launcher::parse_binding(binding, placement).ok());
  Result<Shares> bound = launcher::bind_to_units(machine, placement,
                                                 shares_of(synthetic, first_cpus(8), rank_count), rank_count);
  return bound.ok() ? *bound : Shares();
}

TEST(Binding, AUnitIsTakenFromTheStartOfEachShare) {
  EXPECT_EQ(bound_by("core", "slot", 1), (Shares{{0, 4}}));
  EXPECT_EQ(bound_by("core", "socket", 2), (Shares{{0, 4}, {2, 6}}));
  EXPECT_EQ(bound_by("hwthread", "slot", 2), (Shares{{0}, {2}}));
  EXPECT_EQ(bound_by("", "slot:PE=2", 2), (Shares{{0, 1, 4, 5}, {2, 3, 6, 7}}));
  EXPECT_EQ(bound_by("core:3", "slot", 1), (Shares{{0, 1, 2, 4, 5, 6}}));
  EXPECT_EQ(bound_by("SOCKET", "core", 4), (Shares{{0, 1, 4, 5}, {0, 1, 4, 5}, {2, 3, 6, 7}, {2, 3, 6, 7}}));
  EXPECT_EQ(bound_by("hwthread", "hwthread", 8), (Shares{{0}, {4}, {1}, {5}, {2}, {6}, {3}, {7}}));
  EXPECT_EQ(bound_by("core:overload-allowed", "slot", 5), (Shares{{0, 4}, {0, 4}, {1, 5}, {2, 6}, {3, 7}}));
  EXPECT_THAT(bound_by("", "slot:PE=3", 2), IsEmpty());
}

TEST(Binding, ALoneRankIsBoundOnRequestAndAnImpossibleRequestGetsANote) {
  EXPECT_EQ(bindings({mpiexec_path(), "--bind-to", "hwthread"}).at(0).size(), 1);
  const CommandResult result = mpiexec({"--bind-to", "core:100000", "true"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.errors,
              testing::HasSubstr("not bound as asked: each of 1 ranks is to have 100000 cores"));
}

TEST(Binding, RanksGetTheirShares) {
  Shares planned = shares_of("", allowed_cpus(), 2);
  if (read_cpu_tree(allowed_cpus())->core_count < 2) {
    GTEST_SKIP() << "this machine has one core";
  }
  std::sort(planned.begin(), planned.end());
  EXPECT_EQ(bindings({mpiexec_path(), "-n", "2"}), planned);
}

TEST(Placement, SharesUseEveryCoreSoThatThreadsAndOtherJobsHaveRoom) {
  EXPECT_EQ(shares_of("core:4 pu:1", first_cpus(4), 2), (Shares{{0, 1}, {2, 3}}));
  EXPECT_EQ(shares_of("core:7 pu:1", first_cpus(7), 3), (Shares{{0, 1}, {2, 3, 4}, {5, 6}}));
}

TEST(Placement, HardwareThreadsOfOneCoreStayTogether) {
  EXPECT_EQ(shares_of("core:3 pu:2(indexes=0,3,1,4,2,5)", first_cpus(6), 3),
            (Shares{{0, 3}, {1, 4}, {2, 5}}));
}

TEST(Placement, SharesDoNotStraddlePackagesOrCaches) {
  const Shares expected = {{0, 1}, {2, 3}, {4, 5, 6, 7}};
  EXPECT_EQ(shares_of("pack:2 core:4 pu:1", first_cpus(8), 3), expected);
  EXPECT_EQ(shares_of("pack:1 l3:2 core:4 pu:1", first_cpus(8), 3), expected);
}

TEST(Placement, OnlyAllowedCpusCount) {
  EXPECT_EQ(shares_of("pack:2 core:4 pu:1", {3, 4, 5, 7}, 4), (Shares{{3}, {4}, {5}, {7}}));
  EXPECT_EQ(shares_of("pack:2 core:2 pu:2", {1, 6, 7}, 2), (Shares{{1}, {6, 7}}));
}

TEST(Placement, MoreRanksThanCoresAreLeftFree) {
  EXPECT_THAT(shares_of("core:2 pu:2", first_cpus(4), 3), IsEmpty());
}

TEST(Placement, AnyAllowedSetIsDividedIntoWholeCores) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    CpuSet allowed;
    std::set<int> cores;
    for (const int cpu : first_cpus(48)) {
      if (random() % 3 == 0) {
        allowed.push_back(cpu);
        cores.insert(cpu / 2);
      }
    }
    const int rank_count = 2 + static_cast<int>(random() % (cores.size() - 1));
    const Shares shares = shares_of("pack:2 l3:3 core:4 pu:2", allowed, rank_count);
    ASSERT_EQ(shares.size(), rank_count) << "round " << round;
    CpuSet used;
    for (const CpuSet& share : shares) {
      ASSERT_FALSE(share.empty()) << "round " << round;
      EXPECT_TRUE(used.empty() || used.back() / 2 != share.front() / 2) << "round " << round;
      used.insert(used.end(), share.begin(), share.end());
    }
    EXPECT_EQ(used, allowed) << "round " << round;
  }
}

#else

TEST(Placement, WithoutHwlocNoRankIsBound) {
  EXPECT_THAT(shares_of("", first_cpus(4), 2), IsEmpty());
}

#endif

}  // namespace
}  // namespace weft::test
