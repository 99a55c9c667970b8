// Judges the programs of scenarios.cpp from outside.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "tests/support/command.h"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using Words = std::vector<std::string>;

CommandResult run_alone(Words arguments) {
  arguments.insert(arguments.begin(), built("tests/bin/mpi_scenarios"));
  return run({.arguments = arguments, .time_limit = std::chrono::seconds(30)});
}

CommandResult run_pair(Words arguments, const Words& environment = {}) {
  arguments.insert(arguments.begin(), {built("bin/mpiexec"), "-n", "2", built("tests/bin/mpi_scenarios")});
  return run({.arguments = arguments, .environment = environment, .time_limit = std::chrono::seconds(60)});
}

void expect_success(const CommandResult& result, const std::string& output) {
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.errors, "");
  EXPECT_EQ(result.output, output);
}

TEST(Alone, AProgramWithNoLauncherIsAJobOfOneRank) {
  expect_success(run_alone({"sum"}), "sum 1\n");
}

TEST(Alone, ThePhaseAndTheThreadLevelCanBeAskedFor) {
  expect_success(run_alone({"phases"}),
                 "initialized 0, finalized 0\nmultiple 1\nmain 1\nmain 0\n"
                 "initialized 1, finalized 0\ninitialized 1, finalized 1\n");
}

TEST(Alone, ACallBeforeInitOrAfterFinalizeIsFatal) {
  const CommandResult before = run_alone({"outside", "before"});
  EXPECT_EQ(before.exit_code, 1);
  EXPECT_EQ(before.errors, "weft: MPI_Barrier: called before MPI_Init (MPI_ERR_OTHER)\n");
  const CommandResult after = run_alone({"outside", "after"});
  EXPECT_EQ(after.exit_code, 1);
  EXPECT_EQ(after.errors, "weft: rank 0: MPI_Barrier: called after MPI_Finalize (MPI_ERR_OTHER)\n");
}

TEST(Alone, FinalizeDeletesTheAttributesOfSelfNewestFirstWhileMpiStillWorks) {
  expect_success(run_alone({"attributes"}), "Y: finalized 0\nX: finalized 0\nW: finalized 0\n");
}

TEST(Alone, AToolSetsASettingBeforeInitAndReadsACounterAfterFinalize) {
  expect_success(run_alone({"tool"}), "refused 1\nrings 3\nbytes 8\n");
}

TEST(Pair, SessionsMayFollowEachOtherAndOutliveTheWorldModel) {
  const std::string rounds = "ranks 2\nranks 2\nranks 2\nranks 2\n";
  expect_success(run_pair({"sessions", "alone"}), rounds);
  const CommandResult with_world = run_pair({"sessions", "world"});
  EXPECT_EQ(with_world.exit_code, 0) << with_world.errors;
  EXPECT_EQ(with_world.output.size(), (rounds + "sum 3\n").size());
  EXPECT_NE(run_pair({"sessions", "open"}).exit_code, 0);
  expect_success(run_pair({"session-at-exit"}), "");
}

TEST(Four, AFloatingSumHasTheSameBitsInEveryRunWhoeverIsLate) {
  const auto sums = [](const char* late) {
    return run({.arguments = {built("bin/mpiexec"), "-n", "4", built("tests/bin/mpi_scenarios"),
                              "floating-sum", late}});
  };
  const std::string first = sums("0").output;
  EXPECT_THAT(first, HasSubstr("0x"));
  for (const char* late : {"1", "2", "3"}) {
    expect_success(sums(late), first);
  }
}

TEST(Pair, TheProgramNumberComesFromTheLauncher) {
  const std::string program = built("tests/bin/mpi_scenarios");
  const CommandResult result = run({.arguments = {built("bin/mpiexec"), "-n", "1", program, "program-number",
                                                  ":", "-n", "1", program, "program-number"}});
  EXPECT_THAT(result.output, testing::AllOf(HasSubstr("program 0\n"), HasSubstr("program 1\n")));
  expect_success(run_alone({"program-number"}), "program -1\n");
}

TEST(Pair, ThreadsMayMakeCommunicatorsFromOneParentAtOnce) {
  expect_success(run_pair({"threaded-comms"}), "right 60\nright 60\n");
}

TEST(Pair, TheDefaultHandlerNamesTheRankTheCallAndTheCause) {
  const CommandResult result = run_pair({"spoil", "bad-rank"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors,
              HasSubstr("weft: rank 0: MPI_Send: dest is 99, but comm has ranks 0 to 1 (MPI_ERR_RANK)\n"));
}

TEST(Pair, AbortGivesItsCodeButNeverPassesForSuccess) {
  EXPECT_EQ(run_pair({"spoil", "abort", "7"}).exit_code, 7);
  EXPECT_EQ(run_pair({"spoil", "abort", "256"}).exit_code, 1);
}

TEST(Pair, FinalizingWhileAnotherRankWaitsFailsTheJob) {
  const CommandResult result = run_pair({"spoil", "finalize"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, ContainsRegex("rank 1: MPI_Barrier: .*rank 0.*finalized"));
}

TEST(Pair, AForkedChildThatExitsDoesNoHarm) {
  // LeakSanitizer cannot check a child that has lost its parent's threads.
  expect_success(run_pair({"fork"}, {"ASAN_OPTIONS=detect_leaks=0"}), "sum 3\nchild 0\nsum 3\n");
}

TEST(Pair, FinalizeCompletesASendWhoseRequestWasFreed) {
  expect_success(run_pair({"freed-send"}), "last 42\n");
}

class Departure : public testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Pair, Departure,
                         testing::Values("recv", "probe", "ssend", "sendrecv", "barrier", "allreduce",
                                         "waitany", "waitall", "mprobe", "bsend", "isendrecv", "persistent",
                                         "partitioned", "win_fence", "win_free", "win_get"),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(Departure, WaitingForADeadRankIsAnErrorThatNamesIt) {
  const CommandResult result = run_pair({"leave", "die", GetParam()});
  EXPECT_EQ(result.exit_code, 128 + SIGKILL) << result.errors;
  EXPECT_THAT(result.output, ContainsRegex("^a process has died; latest: .*rank 1")) << result.errors;
}

TEST_P(Departure, WaitingForAFinalizedRankIsAnErrorButItsMessagesArrive) {
  const CommandResult result = run_pair({"leave", "finalize", GetParam()});
  EXPECT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_THAT(result.output, ContainsRegex("rank 1.*finalized.*\nearlier message 42\n")) << result.errors;
}

TEST(Huge, TransfersOfMoreThanTwoGibibytesArrive) {
  expect_success(run_pair({"huge"}),
                 "undefined 1, count 2147483656\n8192 marks\n8192 marks\n4096 marks\n8192 marks\n");
}

}  // namespace
}  // namespace weft::test
