// Who is blamed for a failure, and what is left of a job after it.

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>

#include "host/base/text.h"
#include "tests/tools/live_job.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr int kRepeats = 20;
constexpr std::chrono::seconds kPatience{20};

void expect_blame(const CommandResult& result, int rank, int exit_code, const std::string& cause) {
  EXPECT_EQ(result.exit_code, exit_code);
  EXPECT_THAT(lines_of(result.errors),
              ElementsAre(AllOf(StartsWith(concat("mpiexec: rank ", rank, " (")), HasSubstr(cause))));
}

// Two ranks, each a wrapper script with the real program below it and a daemon beside it.
Words wrapped_actors(const std::string& steps) {
  return {"-n", "2", "sh", "-c", concat("setsid -f sleep 60; \"$0\" init ", steps, "; true"), actor_path()};
}

TEST(Blame, ProgramsThatNeverUseMpiSucceed) {
  const CommandResult result = mpiexec({"-n", "2", "true"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.errors, "");
}

TEST(Blame, AnExitCodeOrASignalIsPassedOn) {
  expect_blame(act(2, {"init", "meet", "finalize", "1:exit=3"}), 1, 3, "exited with code 3");
  expect_blame(act(2, {"init", "meet", "1:die=9", "barrier"}), 1, 137, "was killed by signal 9 (Killed)");
}

TEST(Blame, LeavingEarlyWithCodeZeroIsAFailure) {
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    expect_blame(act(2, {"1:exit=0", "init", "barrier"}), 1, 1, "without calling MPI_Init");
    expect_blame(act(2, {"init", "1:exit=0", "barrier"}), 1, 1, "without calling MPI_Finalize");
  }
  expect_blame(act(2, {"1:exit=0", "init", "finalize"}), 1, 1, "without calling MPI_Init");
  expect_blame(act(2, {"init", "1:finalize", "1:exit=0", "barrier"}), 1, 1, "other ranks wait for it");
}

TEST(Blame, FallsOnTheFirstRankNotOnThoseThatNotice) {
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    expect_blame(act(4, {"init", "meet", "2:exit=3", "outlive=2", "exit=1"}), 2, 3, "exited with code 3");
    expect_blame(act(4, {"init", "meet", "2:die=9", "outlive=2", "abort=7", "exit=7"}), 2, 137, "signal 9");
    expect_blame(act(4, {"init", "meet", "2:abort=7", "2:exit=1", "outlive=2", "exit=1"}), 2, 7, "aborted");
  }
}

TEST(Blame, IsRightEvenIfTheLauncherSleepsThroughAllDeaths) {
  // Rank 2 stops the supervisor, and rank 0 wakes it when the others have gone.
  const CommandResult result =
      mpiexec({"-n", "3", "sh", "-c", R"(exec "$0" init meet "2:shell=kill -STOP $PPID" \
      2:exit=3 outlive=2 1:exit=1 outlive=1 "shell=kill -CONT $PPID" exit=1)",
               actor_path()});
  expect_blame(result, 2, 3, "exited with code 3");
}

TEST(Blame, SeesThroughAWrapperThatOutlivesTheProgram) {
  const CommandResult result = mpiexec(
      {"-n", "2", "sh", "-c", R"("$0" init meet 1:exit=3 outlive=1 abort=7 hang; sleep 60)", actor_path()});
  expect_blame(result, 1, 1, "left the job without calling MPI_Finalize");
}

TEST(Blame, AnAbortKeepsItsCodeAndNeverWrapsToSuccess) {
  for (const auto& [code, exit_code] : {std::pair{7, 7}, {-1, 255}, {256, 1}, {-512, 1}, {0, 0}}) {
    expect_blame(act(2, {"init", concat("1:abort=", code), "hang"}), 1, exit_code,
                 concat("aborted the job with code ", code));
  }
}

TEST(Ending, SurvivorsMayReportAndEndByThemselves) {
  const CommandResult result =
      act(2, {"init", "meet", "1:exit=3", "outlive=1", "shell=echo reported", "finalize"});
  EXPECT_EQ(result.output, "reported\n");
  expect_blame(result, 1, 3, "exited with code 3");
}

TEST(Ending, TheGracePeriodCanBeLengthened) {
  const CommandResult result = mpiexec({"--grace", "60", "-n", "2", actor_path(), "init", "meet", "1:exit=3",
                                        "outlive=1", "shell=sleep 3.5; echo reported", "finalize"});
  EXPECT_EQ(result.output, "reported\n");
}

TEST(Ending, AJobEndsAtItsTimeLimit) {
  const CommandResult result = mpiexec({"--timeout", "1", "-n", "2", "sleep", "600"});
  EXPECT_EQ(result.exit_code, 110);
  EXPECT_EQ(result.errors, "mpiexec: the job was ended at its time limit of 1 s\n");
  const std::string inner = mpiexec_path();
  EXPECT_EQ(mpiexec({"env", "MPIEXEC_TIMEOUT=1", inner, "sleep", "600"}).exit_code, 110);
  EXPECT_EQ(mpiexec({"env", "MPIEXEC_TIMEOUT=1", inner, "--timeout", "0", "sleep", "1.2"}).exit_code, 0);
}

TEST(Ending, ACrashEndsEvenRanksThatIgnoreSigterm) {
  LiveJob job(wrapped_actors(concat("ignore=", SIGTERM, " meet 1:exit=3 hang")));
  EXPECT_EQ(WEXITSTATUS(job.wait()), 1);
  EXPECT_TRUE(job.nothing_is_left());
}

TEST(Ending, ASignalToTheLauncherLeavesNothing) {
  for (const int number : {SIGTERM, SIGHUP}) {
    LiveJob job(wrapped_actors("meet 0:say=ready hang"));
    ASSERT_TRUE(job.await("ready"));
    job.signal(number);
    EXPECT_EQ(WEXITSTATUS(job.wait()), 128 + number);
    EXPECT_TRUE(job.nothing_is_left());
    EXPECT_TRUE(job.await(concat("mpiexec: the job was ended by signal ", number)));
  }
}

TEST(Ending, CtrlCLeavesNothingAndBlamesNoRank) {
  LiveJob job(wrapped_actors("meet 0:say=ready hang"), LiveJob::Link::kTerminal);
  ASSERT_TRUE(job.await("ready"));
  job.type("\x03");
  EXPECT_TRUE(job.await("mpiexec: the job was ended by signal 2")) << job.seen();
  EXPECT_EQ(WTERMSIG(job.wait()), SIGINT);
  EXPECT_TRUE(job.nothing_is_left());
}

TEST(Ending, AKilledLauncherLeavesNothing) {
  LiveJob job(wrapped_actors("meet 0:say=ready hang"));
  ASSERT_TRUE(job.await("ready"));
  job.signal(SIGKILL);
  EXPECT_TRUE(job.nothing_is_left(kPatience));
}

TEST(Ending, AKilledSupervisorLeavesNothing) {
  LiveJob job({"sh", "-c", "setsid -f sleep 60; kill -KILL $PPID; sleep 60"});
  EXPECT_EQ(WEXITSTATUS(job.wait()), 128 + SIGKILL);
  EXPECT_TRUE(job.nothing_is_left());
}

TEST(Ending, ProcessesThatTheJobDidNotStartAreSpared) {
  const CommandResult result =
      shell(R"((exec "$MPIEXEC" sh -c 'kill -KILL $PPID' > >(cat; echo spared)) | cat)");
  EXPECT_EQ(result.output, "spared\n");
}

TEST(Ending, AStalledReaderDoesNotKeepTheJobAlive) {
  LiveJob job({"-n", "2", "yes"});
  ASSERT_TRUE(job.await_full_pipe());
  job.signal(SIGTERM);
  EXPECT_EQ(WEXITSTATUS(job.wait()), 128 + SIGTERM);
  EXPECT_TRUE(job.nothing_is_left());
}

TEST(Ending, RanksGetTheLaunchersSignalsAndTimeToSaveTheirWork) {
  LiveJob job({"sh", "-c", R"(trap 'echo poked' USR1; trap 'echo saved; exit' TERM; echo ready
                              while :; do sleep 0.1 & wait; done)"});
  ASSERT_TRUE(job.await("ready"));
  job.signal(SIGUSR1);
  ASSERT_TRUE(job.await("poked"));
  job.signal(SIGTERM);
  EXPECT_TRUE(job.await("saved"));
}

TEST(Ending, UnderNohupAHangupIsIgnored) {
  const CommandResult result = shell(R"(export LAUNCHER=$$; exec nohup "$MPIEXEC" "$ACTOR" init \
                                          'shell=kill -HUP $LAUNCHER' barrier barrier finalize)");
  EXPECT_EQ(result.exit_code, 0) << result.errors;
}

TEST(Ending, ADetachedChildNeitherDelaysTheLauncherNorIsKilled) {
  LiveJob job({"-n", "2", "sh", "-c", "sleep 600 & echo done"});
  EXPECT_EQ(job.wait(), 0);
  EXPECT_TRUE(job.await("done\ndone\n"));
  EXPECT_FALSE(job.nothing_is_left());
}

}  // namespace
}  // namespace weft::test
