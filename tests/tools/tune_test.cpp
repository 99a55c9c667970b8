#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "tests/tools/launch.h"

namespace weft::test {
namespace {

using testing::HasSubstr;

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

CommandResult tune(const Words& arguments) {
  return run({Words{built("bin/weft"), "tune", "--largest", "64"} + arguments});
}

// Each rank has its own setting.
CommandResult allreduce(const std::string& first, const std::string& second) {
  const Words program = {"WEFT_COLL_LOG=on", built("bench/weft_bench"), "--check", "allreduce:400"};
  return mpiexec(Words{"-n", "1", "env", first} + program + Words{":", "-n", "1", "env", second} + program);
}

TEST(Tune, WritesAFileThatJobsFollowAndKeepsOtherTeamsRules) {
  const Scratch scratch;
  const std::string path = scratch.place("tuning");
  const CommandResult first = tune({"-n", "1", path});
  ASSERT_EQ(first.exit_code, 0) << first.errors;
  EXPECT_THAT(first.output, HasSubstr("reduce_scatter"));

  const std::string written = contents_of(path);
  const std::string head = written.substr(0, written.find("\n\n") + 1);
  scratch.write("tuning", head + "2 1 allreduce 400 halving\n7 1 scan 0 chain # my note\nend\n");
  const std::string setting = "WEFT_TUNING_FILE=" + path;
  const CommandResult job = allreduce(setting, setting);
  EXPECT_EQ(job.exit_code, 0);
  EXPECT_THAT(job.errors, HasSubstr("allreduce of 400 bytes among 2 ranks: messages, halving"));
  EXPECT_THAT(job.errors, HasSubstr("barrier of 0 bytes among 2 ranks: shared memory"));

  const std::string link = scratch.place("link");
  ASSERT_EQ(symlink("tuning", link.c_str()), 0);
  const CommandResult second = tune({"-n", "2", link});
  ASSERT_EQ(second.exit_code, 0) << second.errors;
  EXPECT_THAT(contents_of(path), testing::ContainsRegex("7 +1 +scan +0 +chain"));
  EXPECT_THAT(contents_of(path), testing::ContainsRegex("\n# my note\n.* 400 +halving"));
  EXPECT_EQ(allreduce(setting, setting).exit_code, 0);
}

TEST(Tune, LeavesAFileThatItCannotRead) {
  const Scratch scratch;
  const std::string path = scratch.write("notes", "\nmy notes\n");
  for (const CommandResult& result :
       {tune({"-n", "2", path}), allreduce("WEFT_TUNING_FILE=" + path, "WEFT_TUNING_FILE=" + path)}) {
    EXPECT_EQ(result.exit_code, 1);
    EXPECT_THAT(result.errors, HasSubstr("notes': line 2: this is no tuning file"));
  }
  EXPECT_EQ(contents_of(path), "\nmy notes\n");
  EXPECT_THAT(tune({"-n", "1", scratch.path() + "/absent/tuning"}).errors, HasSubstr("cannot write"));
  EXPECT_THAT(tune({path}).errors, HasSubstr("give either -n RANKS"));
}

TEST(Tune, RanksWithDifferentChoicesGetAnError) {
  const CommandResult same =
      allreduce("WEFT_COLL_ALGORITHM=allreduce=ring", "WEFT_COLL_ALGORITHM= allreduce = ring");
  EXPECT_THAT(same.errors, HasSubstr("messages, ring"));
  const CommandResult different =
      allreduce("WEFT_COLL_ALGORITHM=allreduce=ring", "WEFT_COLL_ALGORITHM=allreduce=halving");
  EXPECT_EQ(different.exit_code, 1);
  EXPECT_THAT(different.errors, HasSubstr("WEFT_COLL_ALGORITHM"));
  EXPECT_THAT(allreduce("WEFT_COLL_ALGORITHM=allreduce=rnig", "WEFT_COLL_ALGORITHM=allreduce=rnig").errors,
              HasSubstr("WEFT_COLL_ALGORITHM: 'rnig' is no algorithm for allreduce"));
}

}  // namespace
}  // namespace weft::test
