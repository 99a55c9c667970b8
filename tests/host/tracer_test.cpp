#include "host/observe/tracer.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "tests/support/cluster.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(ClockMap, UndoesAnOffsetAndADrift) {
  const auto theirs = [](ClockMap::Time ours) { return 5h + ours + ours / 10'000; };
  const auto probe_at = [&](ClockMap::Time time) {
    ClockProbe probe;
    probe.add_round_trip(time - 900us, theirs(time - 100us), time - 98us);  // slow on the way out
    probe.add_round_trip(time - 2us, theirs(time), time + 500us);           // and on the way back
    return probe;
  };
  const ClockMap map = ClockMap::between(7s, probe_at(8s), probe_at(1000s));
  for (const ClockMap::Time time : {8s, 300s, 1000s}) {
    EXPECT_LT(std::chrono::abs(map(theirs(time)) - (time - 7s)), 20ns);
  }
  EXPECT_LT(std::chrono::abs(map.uncertainty - 2us), 20ns);
}

TEST(TraceText, KeepsValidCharactersAndReplacesEachOtherByte) {
  EXPECT_EQ(json_string("\xc2\x80\xe2\x82\xac\xf4\x8f\xbf\xbf"), "\"\xc2\x80\xe2\x82\xac\xf4\x8f\xbf\xbf\"");
  // Stray, overlong, a surrogate, too high and cut.
  for (const std::string_view text :
       {"\x80", "\xc0\xaf", "\xe0\x80\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xf0\x9f"}) {
    EXPECT_EQ(json_string(text).size(), 2 + text.size() * std::strlen("\xef\xbf\xbd"));
  }
}

// A launcher would end this job at the death.
std::string trace_with_a_death(int dead_rank) {
  const std::string path = concat(testing::TempDir(), "weft-trace-", getpid());
  Cluster({}).run(3, [&](Member& member) {
    Tracer tracer(member.lane());
    member.meet();
    EXPECT_TRUE(succeeds(tracer.start(member.group(), path, 1000)));
    for (int index = 0; index < 1000; ++index) {
      member.lane().observer().note(member.peer(0), Protocol::kPutMapped, 1000 * member.rank() + index);
    }
    member.meet();
    if (member.rank() == dead_rank) {
      member.die();
      return;
    }
    tracer.stop();
    EXPECT_TRUE(succeeds(tracer.finish()));
    member.finalize();
  });
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  std::remove(path.c_str());
  return text.str();
}

TEST(Tracer, StepsOverADeadRank) {
  const std::string trace = trace_with_a_death(1);
  EXPECT_THAT(trace, HasSubstr("\"bytes\":999}"));
  EXPECT_THAT(trace, testing::ContainsRegex("\"pid\":2,[^\n]*events are missing: rank 1"));
  EXPECT_THAT(trace, testing::EndsWith("\"bytes\":2999}}\n]}\n"));
}

TEST(Tracer, LetsTheOthersGoIfRank0Dies) {
  EXPECT_THAT(trace_with_a_death(0), HasSubstr("the job did not finalize"));
}

}  // namespace
}  // namespace weft::test
