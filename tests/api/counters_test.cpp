#include "tests/api/world.h"

namespace weft::test {
namespace {

using Counters = World;

// Nothing before it in the suite turns counting on.
TEST_F(Counters, AreOffUntilAskedForAndThenCountByPeerAndProtocol) {
  EXPECT_TRUE(throws(Error::Kind::kMisuse, "counters: counting is off", [&] { counters(team); }));

  const Team reversed = team.split(0, -rank);
  const Rank target{size - 1 - next.value};
  const auto window = Window<std::int64_t>::allocate(reversed, 3);
  const Runtime counting({.counters = true});
  const std::int64_t value = 1;
  for (std::size_t offset = 0; offset < 3; ++offset) {
    window.put({target, offset}, std::span(&value, 1));
  }

  std::vector<Counter> puts = counters(reversed);
  std::erase_if(puts, [](const Counter& counter) { return !counter.protocol.starts_with("put "); });
  window.free();
  ASSERT_EQ(puts.size(), 1);
  EXPECT_EQ(puts[0].peer, target);
  EXPECT_EQ(puts[0].protocol == "put mapped", reversed.is_neighbour(target));
  EXPECT_EQ(puts[0].operations, 3);
  EXPECT_EQ(puts[0].bytes, 3 * sizeof(value));
}

}  // namespace
}  // namespace weft::test
