#include <gmock/gmock.h>

#include <csignal>
#include <random>

#include "tests/tools/live_job.h"
#include "tools/mpiexec/line_merger.h"

namespace weft::test {
namespace {

using launcher::LineMerger;
using testing::HasSubstr;

// Two streams and a clock that the test moves.
class Merging : public testing::Test {
 protected:
  Merging() {
    merger_.add_stream();
    merger_.add_stream();
  }

  void add(std::size_t stream, const std::string& bytes) {
    merger_.add(stream, bytes);
    merger_.flush();
  }

  void pass(std::chrono::milliseconds time) {
    now_ += time;
    merger_.flush();
  }

  std::string written_;
  Time now_{std::chrono::hours(1)};
  LineMerger merger_{[this](std::string_view bytes) { written_ += bytes; }, [this] { return now_; }};
};

TEST_F(Merging, PiecesOfALineStayTogether) {
  add(0, "one ");
  add(1, "two ");
  add(1, "second\n");
  add(0, "first\n");
  EXPECT_EQ(written_, "two second\none first\n");
}

TEST_F(Merging, OthersWaitForALineThatHasBeenShownInPart) {
  add(0, "name? ");
  EXPECT_EQ(merger_.next_due(), now_ + LineMerger::kPromptDelay);
  pass(LineMerger::kPromptDelay);
  add(1, "other\n");
  EXPECT_EQ(written_, "name? ");
  add(0, "thanks\n");
  EXPECT_EQ(written_, "name? thanks\nother\n");
}

TEST_F(Merging, AProgressBarDoesNotSilenceOthersForEver) {
  add(0, "10%");
  pass(LineMerger::kPromptDelay);
  add(1, "other\n");
  pass(LineMerger::kPatience / 2);
  add(0, "\r20%");
  pass(LineMerger::kPatience / 2);
  EXPECT_EQ(written_, "10%\r20%\nother\n");
}

TEST_F(Merging, TheTailOfAFullBufferIsNoPrompt) {
  const std::string line = std::string(4091, 'x') + '\n';
  add(0, line + "half");
  pass(std::chrono::minutes(10));
  add(1, "other\n");
  add(0, " done\n");
  EXPECT_EQ(written_, line + "other\nhalf done\n");
}

TEST_F(Merging, HoldsABoundedAmountAndNeverDeadlocks) {
  const std::string long_text(LineMerger::kMaxHeldBytes, 'x');
  add(0, long_text);
  add(1, long_text);
  EXPECT_TRUE(merger_.has_room(0));
  EXPECT_FALSE(merger_.has_room(1));
  pass(LineMerger::kPatience);
  EXPECT_TRUE(merger_.has_room(1));
  EXPECT_TRUE(written_ == long_text + '\n' + long_text);
}

TEST(Output, OutputAndErrorsStayApart) {
  const CommandResult result = mpiexec({"-n", "2", "sh", "-c", "echo out; echo err >&2"});
  EXPECT_EQ(result.output, "out\nout\n");
  EXPECT_EQ(result.errors, "err\nerr\n");
}

TEST(Output, LinesWrittenInPiecesArriveWholeAndInOrder) {
  const CommandResult result = shell(R"("$MPIEXEC" -n 4 sh -c 'for i in $(seq 500); do
                 printf "$PMI_RANK "; printf "e" >&2; printf "$i"; echo; echo rr >&2; done' 2>&1)");
  std::vector<int> counts(4);
  for (const std::string& line : lines_of(result.output)) {
    if (line != "err") {
      ASSERT_THAT(line, testing::MatchesRegex("[0-3] [0-9]+"));
      ASSERT_EQ(std::stoi(line.substr(2)), ++counts[line[0] - '0']);
    }
  }
  EXPECT_THAT(counts, testing::Each(500));
}

TEST(Output, VeryLongLinesStayWhole) {
  const CommandResult result =
      mpiexec({"-n", "3", "sh", "-c", R"(head -c 3000000 /dev/zero | tr '\0' $PMI_RANK; echo)"});
  Words lines = lines_of(result.output);
  ASSERT_EQ(lines.size(), 3);
  std::sort(lines.begin(), lines.end());
  for (const char rank : {'0', '1', '2'}) {
    EXPECT_TRUE(lines[rank - '0'] == std::string(3000000, rank)) << rank;
  }
}

TEST(Output, LastLinesNeedNoNewline) {
  EXPECT_EQ(mpiexec({"printf", "end"}).output, "end");
  EXPECT_EQ(mpiexec({"-n", "2", "printf", "end"}).output, "end\nend");
  EXPECT_EQ(mpiexec({"sh", "-c", "printf oops >&2; exit 3"}).errors,
            "oops\nmpiexec: rank 0 (sh) exited with code 3\n");
}

TEST(Output, BinaryDataFromOneRankIsUnchanged) {
  std::mt19937 random(1);
  std::string data(1'000'003, '\0');
  std::generate(data.begin(), data.end(), [&] { return static_cast<char>(random()); });
  EXPECT_TRUE(mpiexec({"-n", "2", "cat"}, data).output == data);
}

TEST(Output, APromptShowsBeforeItIsAnswered) {
  for (const LiveJob::Link link : {LiveJob::Link::kPipes, LiveJob::Link::kTerminal}) {
    LiveJob job({"sh", "-c", "printf 'name? '; read name; echo hello $name", ":", "true"}, link);
    ASSERT_TRUE(job.await("name? "));
    job.type("Ada\n");
    EXPECT_TRUE(job.await("hello Ada"));
    EXPECT_EQ(job.wait(), 0);
  }
}

TEST(Output, ASlowReaderLosesNothing) {
  LiveJob job({"seq", "100000"});
  ASSERT_TRUE(job.await_full_pipe());
  ASSERT_TRUE(job.await("\n100000\n"));
  EXPECT_TRUE(job.seen() == run({{"seq", "100000"}}).output);
  EXPECT_EQ(job.wait(), 0);
}

TEST(Output, AReaderThatLeavesEndsAnEndlessJob) {
  const CommandResult result = shell(R"(env --default-signal=PIPE "$MPIEXEC" -n 2 yes | head -1)");
  EXPECT_EQ(result.output, "y\n");
  EXPECT_EQ(result.exit_code, 128 + SIGPIPE);
}

TEST(Output, AFullDiskIsAFailure) {
  const CommandResult result = shell(R"("$MPIEXEC" -n 2 seq 100000 >/dev/full)");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, HasSubstr("cannot write the job's output: No space left"));
}

}  // namespace
}  // namespace weft::test
