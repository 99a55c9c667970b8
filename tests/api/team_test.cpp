#include <algorithm>
#include <chrono>
#include <vector>

#include "tests/api/world.h"

namespace weft::test {
namespace {

using Teams = World;

TEST_F(Teams, SplitOrdersByKeyAndTranslatesBack) {
  const Team half = team.split(rank % 2, -rank);
  const int last_of_my_colour = size - 1 - (size - 1 - rank) % 2;
  EXPECT_EQ(half.size(), last_of_my_colour / 2 + 1);
  EXPECT_EQ(half.rank(), Rank{(last_of_my_colour - rank) / 2});
  EXPECT_EQ(half.translate(Rank{0}, team), Rank{last_of_my_colour});
  for (int other = 0; other < size; ++other) {
    EXPECT_EQ(team.translate(Rank{other}, half).has_value(), other % 2 == rank % 2);
  }
  half.barrier();
}

TEST_F(Teams, ASubteamHasTheListedRanksInOrder) {
  std::vector<Rank> listed;
  for (int member = size - 1; member >= 0; member -= 2) {
    listed.push_back(Rank{member});
  }
  const std::optional<Team> made = team.subteam(listed);
  ASSERT_EQ(made.has_value(), (size - 1 - rank) % 2 == 0);
  if (made) {
    EXPECT_EQ(made->size(), (size + 1) / 2);
    EXPECT_EQ(made->rank(), Rank{(size - 1 - rank) / 2});
    made->duplicate().barrier();
  }
  EXPECT_FALSE(team.subteam({}).has_value());
}

TEST_F(Teams, WrongListsAreErrors) {
  const std::vector<Rank> outside{Rank{size}};
  const std::vector<Rank> twice{Rank{0}, Rank{0}};
  EXPECT_TRUE(throws(Error::Kind::kInvalidArgument, "Team::subteam: there is no rank " + std::to_string(size),
                     [&] { team.subteam(outside); }));
  EXPECT_TRUE(throws(Error::Kind::kInvalidArgument, "rank 0 is listed twice", [&] { team.subteam(twice); }));
  if (size > 1) {
    const std::vector<Rank> mine_first{Rank{rank}, next};
    EXPECT_TRUE(throws(Error::Kind::kMismatch, "only 1 of the 2", [&] { team.subteam(mine_first); }));
  }
}

TEST_F(Teams, ARankIsItsOwnNeighbour) {
  EXPECT_TRUE(team.is_neighbour(team.rank()));
  EXPECT_TRUE(throws(Error::Kind::kInvalidArgument, "no rank -1", [&] { team.is_neighbour(Rank{-1}); }));
}

TEST_F(Teams, ASecondRuntimeEndsWithoutEndingTheFirst) {
  Runtime library;
  const Team outliving = library.world().duplicate();
  EXPECT_EQ(outliving.rank(), team.rank());
  outliving.barrier();
  library.finalize();
  EXPECT_TRUE(throws(Error::Kind::kMisuse, "Team::barrier: the runtime has been finalized",
                     [&] { outliving.barrier(); }));
  team.barrier();
}

// A wait asks twice in a round only once it has lasted long enough to sleep.
TEST_F(Teams, AWaitNeverAsksAPredicateAgainThatWasTrue) {
  for (int trial = 0; trial < 8; ++trial) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(4);
    int times_true = 0;
    runtime.wait_until([&] { return std::chrono::steady_clock::now() >= end && ++times_true > trial % 2; });
    EXPECT_EQ(times_true, trial % 2 + 1);
  }
}

using ThreadedTeams = ThreadedWorld;

TEST_F(ThreadedTeams, ThreadsSplitAndMeetInTheirOwnTeams) {
  const std::vector<Team> teams{team.duplicate(), team.duplicate(), team.duplicate()};
  on_threads(3, [&](int index) {
    for (int round = 0; round < 10; ++round) {
      const Team reversed = teams[static_cast<std::size_t>(index)].split(0, -rank);
      EXPECT_EQ(reversed.rank(), Rank{size - 1 - rank});
      reversed.barrier();
    }
  });
}

}  // namespace
}  // namespace weft::test
