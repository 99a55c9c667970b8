// The command line, what a rank finds when it starts, and the PMI server.

#include <gmock/gmock.h>

#include "host/base/text.h"
#include "tests/tools/launch.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using testing::UnorderedElementsAre;

void expect_one_error(const CommandResult& result, int exit_code, const std::string& cause) {
  EXPECT_EQ(result.exit_code, exit_code) << cause;
  EXPECT_EQ(result.output, "") << cause;
  EXPECT_THAT(lines_of(result.errors), ElementsAre(AllOf(StartsWith("mpiexec: "), HasSubstr(cause))));
}

TEST(CommandLine, HelpHasAnExampleAndVersionNamesWeft) {
  const CommandResult help = mpiexec({"--help"});
  EXPECT_EQ(help.exit_code, 0);
  EXPECT_THAT(help.output, HasSubstr("mpiexec -n 4 "));
  EXPECT_THAT(run({{built("bin/mpirun"), "--version"}}).output, StartsWith("mpiexec (Weft) "));
}

TEST(CommandLine, OtherLaunchersSpellingsWork) {
  for (const Words& flags :
       {Words{"-np", "2"}, Words{"--np=2", "--"}, Words{"-bind-to", "none", "-n", "2"},
        Words{"--oversubscribe", "--allow-run-as-root", "-n", "2"}, Words{"-ppn", "2", "-genvall"},
        Words{"-H", "localhost,127.0.0.1"}, Words{"--map-by", "ppr:2:node:OVERSUBSCRIBE"},
        Words{"--mca", "pml", "ucx", "-N", "2"}}) {
    EXPECT_EQ(mpiexec(flags + Words{"echo", "x"}).output, "x\nx\n") << flags.front();
  }
}

TEST(CommandLine, AMistakeIsNamedAndNothingRuns) {
  const std::vector<std::pair<Words, std::string>> mistakes = {
      {{}, "no program to run"},
      {{"-n", "2"}, "no program to run"},
      {{"echo", ":"}, "no program to run after ':'"},
      {{"-n"}, "-n needs a number"},
      {{"-n", "0", "echo"}, "not '0'"},
      {{"-n", "-1", "echo"}, "not '-1'"},
      {{"-n", "2x", "echo"}, "not '2x'"},
      {{"-n", "4294967297", "echo"}, "not '4294967297'"},
      {{"-n", "1048576", "echo", ":", "echo"}, "at most 1048576 ranks"},
      {{"--fast", "echo"}, "unknown option '--fast'"},
      {{"-", "echo"}, "unknown option '-'"},
      {{"--oversubscribe=no", "echo"}, "unknown option"},
      {{"--grace", "-1", "echo"}, "--grace needs a number of seconds"},
      {{"--timeout", "soon", "echo"}, "--timeout needs a number of seconds"},
      {{"--bind-to", "board", "echo"},
       "--bind-to takes none, hwthread[:N], core[:N], numa, socket or package"},
      {{"--bind-to", "socket:2", "echo"}, "not 'socket:2'"},
      {{"--map-by", "ppr:0:node", "echo"}, "not 'ppr:0:node'"},
      {{"--map-by", "", "echo"}, "not ''"},
      {{"--map-by", "core:PE=x", "echo"}, "not 'pe=x'"},
      {{"-ppn", "0", "echo"}, "-ppn needs a number"},
      {{"-x", "-n", "2", "echo"}, "-x needs a variable's name"},
      {{"-genv", "=1", "echo"}, "not '=1'"},
      {{"-env", "A"}, "-env needs a variable's name and value"},
      {{"--engine", "ssh", "echo"}, "not 'ssh'"},
      {{"--engine", "own", "-H", "localhost,b", "echo"}, "cannot reach 'b'"},
      {{"-H", "localhost", "echo", ":", "-H", "localhost", "echo"}, "the hosts are named once"},
      {{"-hosts", ",", "echo"}, "the list of hosts: it names no host"},
      {{"-hostfile", "/no/such", "echo"}, "the hostfile '/no/such': cannot read it: No such file"},
      {{"-f", "/dev/zero", "echo"}, "longer than 16 MiB"},
      {{"--as-rank", "hydra", "echo"}, "for mpiexec's own use"}};
  for (const auto& [arguments, cause] : mistakes) {
    expect_one_error(mpiexec(arguments), 2, cause);
  }
}

TEST(CommandLine, AProgramThatCannotRunGivesOneMessage) {
  const Scratch scratch;
  expect_one_error(mpiexec({"echo", ":", "-n", "3", "weft-no-such"}), 127, "'weft-no-such': no such program");
  expect_one_error(mpiexec({""}), 127, "'': no such program");
  expect_one_error(mpiexec({"-n", "3", scratch.write("data", "")}), 126, "Permission denied");
  expect_one_error(mpiexec({"-n", "3", scratch.path()}), 126, "Is a directory");
  expect_one_error(mpiexec({"-n", "3", scratch.write("text", "echo\n", true)}), 126, "needs a '#!' line");
  expect_one_error(mpiexec({"sleep", "100", ":", scratch.write("script", "#!/no/such/shell\n", true)}), 127,
                   "interpreter is missing");
}

TEST(CommandLine, AProgramIsAlsoFoundInTheCurrentDirectory) {
  const Scratch scratch;
  scratch.write("solver", "#!/bin/sh\necho solved\n", true);
  EXPECT_EQ(run({{"env", "-C", scratch.path(), mpiexec_path(), "solver"}}).output, "solved\n");
}

TEST(CommandLine, ArgumentsArriveUntouched) {
  const CommandResult result =
      mpiexec({"printf", "[%s]", "a b", "", "$HOME", "*", "-n", "--help", "'", "a:b"});
  EXPECT_EQ(result.output, "[a b][][$HOME][*][-n][--help]['][a:b]");
}

TEST(Start, SeveralProgramsShareOneWorld) {
  const std::string show = "echo $0 $PMI_RANK/$PMI_SIZE $MPI_LOCALRANKID/$MPI_LOCALNRANKS";
  const CommandResult result = mpiexec({"sh", "-c", show, "a", ":", "-n", "2", "sh", "-c", show, "b"});
  EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("a 0/3 0/3", "b 1/3 1/3", "b 2/3 2/3"));
}

TEST(Start, WrapperScriptsFindTheLocalRankUnderEachLibrarysName) {
  const std::string show =
      "echo $OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE $MV2_COMM_WORLD_LOCAL_RANK";
  EXPECT_THAT(lines_of(mpiexec({"-n", "2", "sh", "-c", show}).output),
              UnorderedElementsAre("0/2 0", "1/2 1"));
}

TEST(Start, VariablesAreSetForOneProgramOrForAll) {
  const Words show{"sh", "-c", R"(echo "$PMI_RANK:$A:$B:$C")"};
  const CommandResult result = mpiexec(Words{"-env", "A", "own one", "-x", "B=x=$y", "-x", "C"} + show +
                                       Words{":", "-genv", "A", "all", "-genv", "C=", "-x", "HOME"} + show);
  EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("0:own one:x=$y:", "1:all::"));
}

TEST(Start, TheUsersLoaderSettingsDoNotTurnTheRedirectionOff) {
  const Words show{"-x", "LD_AUDIT=", "-x", "GLIBC_TUNABLES=a=1", "printenv", "LD_AUDIT", "GLIBC_TUNABLES"};
  for (const Words& more : {Words{}, Words{":", "true"}}) {
    EXPECT_THAT(lines_of(mpiexec(show + more).output),
                ElementsAre(HasSubstr("libweft_redirect.so"), testing::MatchesRegex(".*static_tls.*:a=1")));
  }
}

TEST(Start, OnlyRankZeroReadsTheInput) {
  const CommandResult result = mpiexec({"-n", "3", "sh", "-c", "echo $PMI_RANK:$(cat)"}, "data\n");
  EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("0:data", "1:", "2:"));
}

TEST(Start, TheLauncherRaisesItsDescriptorLimitButNotTheRanks) {
  const CommandResult result = shell(R"(ulimit -Sn 32; "$MPIEXEC" -n 32 sh -c 'ulimit -n' | uniq -c)");
  EXPECT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_THAT(result.output, testing::MatchesRegex(" *32 32\n"));
}

TEST(Start, TooFewDescriptorsIsAnErrorWithTheRemedy) {
  expect_one_error(shell(R"(ulimit -n 32; "$MPIEXEC" -n 32 echo)"), 1, "ulimit -n");
}

TEST(Start, ARankInheritsOnlyThePmiSocketAndNoBlockedSignal) {
  const std::string state = "sh -c 'ls /proc/self/fd | wc -l; exec grep SigBlk /proc/self/status'";
  const Words alone = lines_of(shell(state).output);
  ASSERT_EQ(alone.size(), 2);
  EXPECT_THAT(lines_of(shell(R"("$MPIEXEC" -n 2 true : )" + state).output),
              ElementsAre(concat(std::stoi(alone[0]) + 1), alone[1]));
}

TEST(Start, ClosedStandardStreamsAndAnIgnoredSigchldDoNoHarm) {
  EXPECT_EQ(shell(R"("$MPIEXEC" -n 2 "$ACTOR" init say=x meet finalize <&- >&- 2>&-)").exit_code, 0);
  EXPECT_EQ(shell(R"(env --ignore-signal=CHLD "$MPIEXEC" "$ACTOR" exit=5)").exit_code, 5);
}

TEST(Start, ANestedLauncherHasAWorldOfItsOwn) {
  const CommandResult result = shell(R"("$MPIEXEC" -n 3 "$ACTOR" init \
      '1:shell="$MPIEXEC" -n 2 "$ACTOR" init meet ask=cmd=get_universe_size finalize' meet finalize)");
  EXPECT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_THAT(lines_of(result.output), ElementsAre(HasSubstr("size=2"), HasSubstr("size=2")));
}

TEST(Pmi, AnswersEachRequest) {
  const CommandResult result =
      act(3, {"init", "2:ask=cmd=get_maxes", "2:ask=cmd=get_universe_size",
              "2:ask=cmd=get kvsname=@ key=PMI_process_mapping", "0:ask=cmd=put kvsname=@ key=k value=a=b",
              "barrier", "2:ask=cmd=get kvsname=@ key=k", "finalize"});
  EXPECT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_THAT(lines_of(result.output),
              UnorderedElementsAre(
                  "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024",
                  "cmd=universe_size rc=0 size=3", "cmd=get_result rc=0 msg=success value=(vector,(0,1,3))",
                  "cmd=put_result rc=0 msg=success", "cmd=get_result rc=0 msg=success value=a=b"));
}

TEST(Pmi, EachProgramHasItsNumber) {
  const Words program = {actor_path(), "init", "ask=cmd=get_appnum", "finalize"};
  EXPECT_THAT(lines_of(mpiexec(program + Words{":", "-n", "2"} + program).output),
              UnorderedElementsAre("cmd=appnum rc=0 appnum=0", "cmd=appnum rc=0 appnum=1",
                                   "cmd=appnum rc=0 appnum=1"));
}

TEST(Pmi, ManyMoreRanksThanCoresExchangeValues) {
  const CommandResult result = act(32, {"init", "meet", "barrier", "finalize"});
  EXPECT_EQ(result.exit_code, 0) << result.errors;
}

TEST(Pmi, AScriptMayRunTwoProgramsInTurn) {
  const CommandResult result = shell(
      R"("$MPIEXEC" -n 2 sh -c 'exec 3>&1 4>&1 5>&1; "$ACTOR" init meet finalize && "$ACTOR" init meet finalize')");
  EXPECT_EQ(result.exit_code, 0) << result.errors;
}

TEST(Pmi, AFailedPutOrGetIsAnAnswerNotAnAbort) {
  const CommandResult result =
      act(1, {"init", "ask=cmd=get kvsname=@ key=absent", "ask=cmd=get kvsname=other key=k",
              "ask=cmd=put kvsname=@ key=k value=" + std::string(1025, 'v'), "finalize"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(lines_of(result.output), AllOf(testing::SizeIs(3), Each(HasSubstr(" rc=-1 "))));
}

TEST(Pmi, AMalformedRequestEndsTheJobWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> requests = {
      {"", "does not start with cmd="},
      {"\x01\xff", "does not start with cmd="},
      {"cmd=dance", "not supported"},
      {"mcmd=spawn", "only Weft's own library can spawn"},
      {"cmd=init pmi_version=2", "only version 1"},
      {"cmd=put key=k", "needs a key and a value"},
      {"cmd=get", "needs a key"},
      {"cmd=abort exitcode=x", "not a number"},
      {"cmd=put value=" + std::string(20000, 'v'), "longer than 4096 bytes"}};
  for (const auto& [request, cause] : requests) {
    const CommandResult result = act(2, {"init", "1:send=" + request, "hang"});
    expect_one_error(result, 1, cause);
    EXPECT_THAT(result.errors, StartsWith("mpiexec: rank 1 "));
  }
}

TEST(Pmi, ARankThatNeverReadsCannotBlockTheLauncher) {
  expect_one_error(mpiexec({"bash", "-c", "exec yes cmd=get_maxes >&$PMI_FD"}), 1,
                   "does not read the replies");
}

}  // namespace
}  // namespace weft::test
