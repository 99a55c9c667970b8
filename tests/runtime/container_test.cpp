// Each test sets up its limits in its own processes and namespaces.

#include <gmock/gmock.h>
#include <sched.h>

#include <fstream>
#include <sstream>

#include "host/base/text.h"
#include "tests/support/command.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

// In the script, $0 is mpiexec and $1 the ranks' program.
CommandResult run_script(const std::string& script) {
  return run({.arguments = {"sh", "-c", script, built("bin/mpiexec"), built("tests/bin/scenario")}});
}

void expect_passes(int ranks, const std::string& script) {
  const CommandResult result = run_script(script);
  EXPECT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_EQ(result.errors, "");
  EXPECT_EQ(result.output, concat(ranks, " ranks passed\n"));
}

class InNamespaces : public testing::Test {
 protected:
  void SetUp() override {
    const CommandResult probe = run_script("unshare -Urmpf mount -t tmpfs none /dev/shm");
    if (probe.exit_code != 0) {
      GTEST_SKIP() << "this system allows no user namespaces: " << probe.errors;
    }
  }
};

TEST_F(InNamespaces, ATinyDevShmDoesNotMatterAndStaysEmpty) {
  expect_passes(8, R"(unshare -Urm sh -c 'mount -t tmpfs -o size=4k none /dev/shm &&
                                          "$0" -n 8 "$1" move-data && ls -A /dev/shm' "$0" "$1")");
}

TEST_F(InNamespaces, RanksInTheirOwnUserNamespacesShareMemory) {
  expect_passes(6, R"("$0" -n 6 unshare -Ur "$1" move-data)");
}

TEST_F(InNamespaces, RanksInTheirOwnPidNamespacesShareMemory) {
  // LeakSanitizer cannot find its threads in a /proc of another namespace.
  expect_passes(3, R"(ASAN_OPTIONS=detect_leaks=0 "$0" -n 3 unshare -Urpf "$1" move-data)");
}

// Both ranks are process 1, with the same addresses, and cannot tell whether they share a namespace.
TEST_F(InNamespaces, RanksWithoutProcDoNotTrustProcessIds) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "the sanitizers need /proc";
#endif
  expect_passes(
      2,
      R"("$0" -n 2 unshare -Urpfm setarch -R sh -c 'mount -t tmpfs none /proc && exec "$0" move-data' "$1")");
}

TEST_F(InNamespaces, BarriersFinishWhereRanksSeeACpuQuota) {
  expect_passes(
      5,
      R"(unshare -Urm sh -c 'mount -t tmpfs none /sys/fs/cgroup && echo 100000 100000 >/sys/fs/cgroup/cpu.max &&
                                          "$0" -n 5 "$1" many-barriers' "$0" "$1")");
}

TEST(Container, ForbiddenCrossMemoryAttachFallsBackToCopies) {
  expect_passes(2, R"("$0" -n 2 "$1" --forbid process_vm_readv move-data)");
}

TEST(Container, FiveRanksShareOneCpu) {
  expect_passes(5, concat("taskset -c ", sched_getcpu(), R"( "$0" -n 5 "$1" many-barriers)"));
}

TEST(Container, ALongWaitBurnsNoCore) {
  expect_passes(2, R"("$0" -n 2 "$1" wait-for-a-sleeper)");
}

TEST(Container, AFileSizeLimitIsAnErrorWithTheRemedy) {
  const CommandResult result = run_script(R"(ulimit -f 64; "$1" move-data)");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, HasSubstr("ulimit -f"));
}

TEST(Death, IsSeenByARankThatWasNeverConnected) {
  for (const char* policy : {"", "--forbid pidfd_open"}) {
    const CommandResult result = run_script(concat(R"("$0" -n 8 "$1" )", policy, " lose-a-stranger"));
    EXPECT_EQ(result.exit_code, 7) << policy;
    EXPECT_THAT(concat(result.output, result.errors), HasSubstr("rank 3 has died")) << policy;
  }
}

TEST(Death, WhileABoardIsSetUpIsAnError) {
  EXPECT_THAT(run_script(R"("$0" -n 8 "$1" lose-the-boards-owner)").output,
              HasSubstr("rank 3: rank 0 has died"));
}

TEST(Progress, ReachesMessagesOfARankThatNeverWaits) {
  expect_passes(2, R"("$0" -n 2 "$1" match-while-late)");
}

TEST(StartUp, AProgramWithNoLauncherIsAJobOfOne) {
  expect_passes(1, R"("$1" many-barriers)");
}

TEST(StartUp, ALauncherWithoutPmiIsRefused) {
  const CommandResult result = run_script(R"(OMPI_COMM_WORLD_SIZE=4 "$1" many-barriers)");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, HasSubstr("one of 4 ranks, but the launcher offers no PMI-1 or PMIx"));
}

TEST(StartUp, AWrapperThatClosesTheLaunchersSocketDoesNotSplitTheJob) {
  const CommandResult result = run_script(R"("$0" -n 2 bash -c 'exec {PMI_FD}>&-; "$0" many-barriers' "$1")");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, HasSubstr("is closed; a wrapper must pass it on"));
}

TEST(StartUp, RanksWithDifferentSettingsGetAnErrorThatShowsBoth) {
  const CommandResult result =
      run_script(R"("$0" -n 2 "$1" move-data : -n 1 env WEFT_SHM_RINGS=3 "$1" move-data)");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, HasSubstr("it has WEFT_SHM_RINGS=3 and this process has WEFT_SHM_RINGS=16"));
}

TEST(StartUp, AMisspeltSettingIsReportedOnce) {
  const CommandResult result = run_script(R"(WEFT_SHM_RING=3 "$0" -n 2 "$1" many-barriers)");
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.errors,
            "weft: 'WEFT_SHM_RING' is not a setting and is ignored; did you mean WEFT_SHM_RINGS?\n");
}

TEST(WeftInfo, ShowsPresentValuesAndRefusesBadOnes) {
  EXPECT_THAT(run({{built("bin/weft"), "info"}, {"WEFT_SHM_RINGS=5"}}).output,
              HasSubstr("WEFT_SHM_RINGS=5 "));
  EXPECT_EQ(run({{built("bin/weft"), "info"}, {"WEFT_SHM_RINGS=many"}}).exit_code, 1);
}

TEST(WeftInfo, PrintsTheTableThatTheManualHas) {
  std::ostringstream manual;
  manual << std::ifstream(WEFT_SOURCE_DIR "/docs/settings.md").rdbuf();
  const std::string table = run({{built("bin/weft"), "info", "--markdown"}}).output;
  ASSERT_THAT(table, HasSubstr("WEFT_TRANSPORT"));
  EXPECT_THAT(manual.str(), HasSubstr(table)) << "paste in the output of 'weft info --markdown'";
}

}  // namespace
}  // namespace weft::test
