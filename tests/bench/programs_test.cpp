// The benchmark and the example, run under mpiexec as a user would.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/command.h"

namespace weft::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

CommandResult launch(int ranks, const std::string& program, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {built("bin/mpiexec"), "-n", std::to_string(ranks), built(program)});
  return run({.arguments = arguments, .environment = {"CUDA_VISIBLE_DEVICES="}});
}

TEST(Benchmark, TimesEveryKindOfRow) {
  const std::vector<std::string> rows = {
      "barrier",          "pingpong:8",    "pingpong:4100",   "broadcast:8",   "broadcast:8192",
      "allreduce:0",      "allreduce:512", "allreduce:65540", "stream:8",      "stream:40004",
      "ring:40004",       "put:8",         "put:4100",        "get:8",         "get:4100",
      "fetchadd",         "swap",          "accumulate:4100", "private_put:8", "private_get:4100",
      "private_fetchadd", "halo:8",        "halo:4100",       "strided:16",    "indexed:40004",
      "copy:8",           "posted:20",     "unexpected:300",  "threads:2",     "reduce:4100",
      "reduce_scatter:8", "scan:8",        "exscan:4100",     "gather:8",      "scatter:4100",
      "allgather:8",      "alltoall:4100", "alltoallv:8",     "ibroadcast:8",  "iallreduce:4100",
      "ialltoall:8"};
  std::vector<std::string> arguments = {"--seconds", "0.001"};
  arguments.insert(arguments.end(), rows.begin(), rows.end());
  const CommandResult result = launch(3, "bench/weft_bench", arguments);
  ASSERT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_THAT(result.output, ContainsRegex("^library Weft.*\nranks 3\nmemory host\n"));
  for (const std::string& row : rows) {
    EXPECT_THAT(result.output, ContainsRegex(row + " [0-9]+\\.[0-9]+ us\n"));
  }
}

TEST(Benchmark, TheFloorsMoveAndSumTheirData) {
  const CommandResult result =
      launch(2, "bench/weft_bench",
             {"--memory", "mpi", "--distances", "--check", "line", "meeting", "one_copy:300004",
              "two_copies:300004", "shared_sum:300004", "private_sum:300004"});
  ASSERT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_THAT(result.output, HasSubstr("private_sum:300004 correct\n"));
}

TEST(Benchmark, TimesActiveMessagesBesideBareCacheLines) {
  const CommandResult result = launch(2, "bench/am_latency", {"--batches", "2", "--round-trips", "5"});
  ASSERT_EQ(result.exit_code, 0) << result.errors;
  for (const std::string row : {"am:8", "oneline:8", "twolines:8"}) {
    EXPECT_THAT(result.output, ContainsRegex(row + " [0-9]+\\.[0-9]+ us\n"));
  }
  EXPECT_THAT(launch(2, "bench/am_latency", {"--batches", "0"}).errors,
              HasSubstr("--batches: must be a positive"));
}

TEST(Benchmark, NoticesOneWrongElement) {
  for (const std::string row : {"allreduce:512", "allreduce:65540"}) {
    const CommandResult result = launch(2, "tests/bin/weft_bench_faulty", {row});
    EXPECT_NE(result.exit_code, 0);
    EXPECT_THAT(result.errors, HasSubstr(row + ": wrong result"));
  }
}

TEST(Benchmark, NamesABadArgument) {
  for (const std::string argument : {"skan:8", "allreduce:6", "allreduce:-4", "pingpong:8", "fetchadd",
                                     "barriers", "posted:0", "--memory", "-x"}) {
    const CommandResult result = launch(1, "bench/weft_bench", {argument});
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.errors, HasSubstr("weft_bench: " + argument + ": "));
  }
}

TEST(Example, SaysWhichMemoryAndPathItUsed) {
  const CommandResult result = launch(3, "examples/allreduce", {"100"});
  ASSERT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_THAT(result.output, HasSubstr("Ranks:   3\nBuffers: host memory ("));
  EXPECT_THAT(result.output, ContainsRegex(" 8 B [0-9. ]+shared memory"));
  EXPECT_THAT(result.output, ContainsRegex(" 100 B [0-9. ]+shared memory"));
  EXPECT_THAT(result.output, HasSubstr("All results are correct."));
}

TEST(Example, NoticesOneWrongElement) {
  const CommandResult result = launch(2, "tests/bin/allreduce_faulty", {"1K"});
  EXPECT_NE(result.exit_code, 0);
  EXPECT_THAT(result.errors, HasSubstr("rank 1: wrong sum: element 127 of 128"));
  EXPECT_THAT(result.output, Not(HasSubstr("correct")));
}

TEST(Example, RefusesABadSize) {
  for (const std::string size : {"4", "10", "-8", "1G", "4097M", "many"}) {
    const CommandResult result = launch(1, "examples/allreduce", {size});
    EXPECT_EQ(result.exit_code, 2) << size;
    EXPECT_THAT(result.errors, HasSubstr("usage: allreduce"));
  }
}

}  // namespace
}  // namespace weft::test
