#include "coll/team.h"

#include <gmock/gmock.h>

#include <random>

#include "coll/fusion.h"
#include "coll/images.h"
#include "coll/schedule/schedule_run.h"
#include "host/observe/recorder.h"
#include "tests/support/cluster.h"
#include "tests/support/far_space.h"

namespace weft::coll {
namespace {

using test::fails_with;
using test::FarSpace;
using test::Member;
using test::Network;
using test::succeeds;
using Kind = Collective::Kind;
using Numbers = std::vector<std::uint32_t>;

constexpr Reduction kSum{ElementType::kUint32, Operator::kSum};

template <class T>
Buffer buffer_of(const std::vector<T>& values) {
  return Buffer::host(values.data(), values.size() * sizeof(T));
}

// The sum of the inputs of `ranks` ranks from `first` on.
Numbers inputs_of(int first, int ranks, std::size_t count, std::uint32_t salt = 0) {
  const auto rank_sum = static_cast<std::uint32_t>(ranks * (2 * first + ranks + 1) / 2);
  Numbers values(count);
  for (std::uint32_t index = 0; index < count; ++index) {
    values[index] = rank_sum * (index * 2654435761U + salt + 1);
  }
  return values;
}

Collective sum_of(const Numbers& input, const Numbers& output) {
  return {.kind = Kind::kAllreduce,
          .input = buffer_of(input),
          .output = buffer_of(output),
          .combination = {kSum}};
}

std::unique_ptr<Request> start(Team& team, const Collective& call) {
  auto run = std::make_unique<ScheduleRun>(team.resources().messenger);
  team.plan(*run, call, Team::Repetition::kOnce);
  run->start();
  return run;
}

struct Variant {
  const char* name;
  test::ClusterOptions options;
  const char* path;  // how an allreduce of 5 ranks starts to describe itself
};

void PrintTo(const Variant& variant, std::ostream* stream) {
  *stream << variant.name;
}

class Teams : public testing::TestWithParam<Variant> {
 protected:
  void SetUp() override {
    if (!test::is_built(GetParam().options.network)) {
      GTEST_SKIP() << "this build has no UCX";
    }
  }

  // A rank dies after its team is gone, if `function` returns false.
  static void run_mortal(int size, const std::function<bool(Member&, Team&)>& function) {
    SCOPED_TRACE(concat(size, " ranks"));
    test::Cluster(GetParam().options).run(size, [&](Member& member) {
      TeamResources resources{member.messenger(), member.settings(), member.neighbourhood()};
      auto team = std::make_unique<Team>(resources, member.job().group, member.world().context);
      if (!function(member, *team)) {
        team.reset();
        member.die();
      }
    });
  }

  static void run(int size, const std::function<void(Member&, Team&)>& function) {
    run_mortal(size, [&](Member& member, Team& team) {
      function(member, team);
      return true;
    });
  }
};

TEST_P(Teams, AllreduceIsRightForAnyCountAndInPlace) {
  for (const int size : {1, 2, 3, 5, 8}) {
    run(size, [&](Member& /*member*/, Team& team) {
      for (const std::size_t count : {0, 1, 10, 11, 127, 1025, 4099, 70001}) {
        Numbers input = inputs_of(team.rank(), 1, count);
        const Numbers output(count);
        const Numbers expected = inputs_of(0, size, count);
        EXPECT_TRUE(succeeds(team.run(sum_of(input, output))));
        EXPECT_TRUE(output == expected && input == inputs_of(team.rank(), 1, count))
            << count << " of " << size;
        EXPECT_TRUE(succeeds(team.run(sum_of(input, input))));
        EXPECT_TRUE(input == expected) << count << " in place of " << size;
      }
      EXPECT_TRUE(size != 5 || team.last_path().starts_with(GetParam().path)) << team.last_path();
    });
  }
}

TEST_P(Teams, AFloatingSumHasTheSameBitsInAllRanksAndEachTime) {
  run(5, [](Member& /*member*/, Team& team) {
    for (const std::size_t count : {1, 30001}) {
      const std::vector input(count,
                              std::array{1e16, 1.0, -1e16, 1.0, 0.1}[static_cast<std::size_t>(team.rank())]);
      const std::vector first(count, 0.0);
      const std::vector second(count, 0.0);
      for (const auto* output : {&first, &second}) {
        EXPECT_TRUE(succeeds(
            team.run({Kind::kAllreduce, buffer_of(input), buffer_of(*output), 0, {{ElementType::kDouble}}})));
      }
      EXPECT_TRUE(succeeds(team.run({.kind = Kind::kBroadcast, .output = buffer_of(second)})));
      EXPECT_TRUE(first == second);
    }
  });
}

// Broadcasts let ranks drift apart, so slots and buffers are reused while others still read.
TEST_P(Teams, ASeededMixOfCallsGivesRightResults) {
  for (const int size : {2, 5}) {
    run(size, [&](Member& /*member*/, Team& team) {
      std::mt19937 random(11);
      for (std::uint32_t call = 0; call < 400; ++call) {
        const std::size_t count = random() % (2U << random() % 13);
        const auto root = static_cast<int>(random() % static_cast<unsigned>(size));
        const Numbers data = inputs_of(team.rank(), 1, count, call);
        const bool is_broadcast = call % 100 < 40 || random() % 2 == 0;
        const Collective broadcast{
            .kind = Kind::kBroadcast, .output = buffer_of(data), .root = call % 100 < 40 ? 1 : root};
        EXPECT_TRUE(succeeds(team.run(is_broadcast ? broadcast : sum_of(data, data))));
        EXPECT_TRUE(data ==
                    inputs_of(is_broadcast ? broadcast.root : 0, is_broadcast ? 1 : size, count, call))
            << "call " << call;
      }
    });
  }
}

TEST_P(Teams, NoRankLeavesABarrierBeforeAllHaveEntered) {
  std::atomic<int> entries = 0;
  run(5, [&](Member& /*member*/, Team& team) {
    for (int round = 1; round <= 50; ++round) {
      ++entries;
      EXPECT_TRUE(succeeds(team.run({})));
      EXPECT_GE(entries, round * team.size());
    }
  });
}

TEST_P(Teams, StartedCallsOverlapWithEachOtherAndWithBlockingOnes) {
  run(5, [](Member& member, Team& team) {
    std::vector<Numbers> data;
    std::vector<std::unique_ptr<Request>> requests;
    for (const std::size_t count : {3, 50001, 0, 700}) {
      data.push_back(inputs_of(team.rank(), 1, count));
      requests.push_back(start(team, sum_of(data.back(), data.back())));
    }
    EXPECT_TRUE(succeeds(team.run({})));
    for (std::size_t index = requests.size(); index-- != 0;) {
      EXPECT_TRUE(succeeds(member.lane().wait(*requests[index])));
      EXPECT_TRUE(data[index] == inputs_of(0, team.size(), data[index].size()));
    }
  });
}

TEST_P(Teams, SplitOrdersByKeyAndGivesWorkingTeams) {
  run(6, [](Member& /*member*/, Team& team) {
    const auto colour = team.rank() == 5 ? std::nullopt : std::optional<std::int64_t>(team.rank() % 2);
    Result<std::unique_ptr<Team>> part = team.split(colour, -team.rank());
    ASSERT_TRUE(succeeds(part.status()));
    ASSERT_EQ(*part == nullptr, !colour);
    if (colour) {
      const Numbers mine = {static_cast<std::uint32_t>(team.rank())};
      const Numbers all(static_cast<std::size_t>((*part)->size()));
      EXPECT_TRUE(succeeds((*part)->duplicate()->run({Kind::kAllgather, buffer_of(mine), buffer_of(all)})));
      EXPECT_EQ(all, (*colour == 0 ? Numbers{4, 2, 0} : Numbers{3, 1}));
      EXPECT_TRUE(succeeds((*part)->run(sum_of(mine, mine))));
      EXPECT_EQ(mine.front(), *colour == 0 ? 6U : 4U);
    }
  });
}

// Each rank has its own choice of space for each of its two buffers.
TEST_P(Teams, BuffersMayLieInAnySpace) {
  run(3, [](Member& member, Team& team) {
    FarSpace far(member.lane().tasks());
    for (int choice = 0; choice < 64; ++choice) {
      const std::size_t count =
          std::array<std::size_t, 3>{2, 100, 9001}[static_cast<std::size_t>(choice % 3)];
      const Numbers input = inputs_of(team.rank(), 1, count);
      const Numbers output(count);
      Collective call = sum_of(input, output);
      if ((choice >> (2 * team.rank()) & 1) != 0) {
        call.input.space = &far;
        FarSpace::invert(call.input);
      }
      call.output.space = (choice >> (2 * team.rank()) & 2) != 0 ? &far : nullptr;
      EXPECT_TRUE(succeeds(choice % 5 == 0 ? member.lane().wait(*start(team, call)) : team.run(call)));
      EXPECT_TRUE(succeeds(team.run({.kind = Kind::kBroadcast, .output = call.output, .root = choice % 3})));
      if (!call.output.on_host()) {
        FarSpace::invert(call.output);
      }
      EXPECT_TRUE(output == inputs_of(0, 3, count)) << "choice " << choice;
    }
  });
}

TEST_P(Teams, OneRanksFailedCopyIsEveryRanksError) {
  run(5, [](Member& member, Team& team) {
    FarSpace far(member.lane().tasks());
    far.fail_copies();
    const Numbers data(100);
    Collective call = sum_of(data, data);
    call.input.space = team.rank() == 3 ? &far : nullptr;
    EXPECT_TRUE(fails_with(team.run(call), Code::kSystem, "the far copy failed"));
  });
}

TEST_P(Teams, RanksThatDisagreeOnTheSizeAllGetAnError) {
  for (const std::size_t odd_count : {0, 998}) {
    run(5, [&](Member& /*member*/, Team& team) {
      const Numbers data(team.rank() == 3 ? odd_count : 1000);
      EXPECT_TRUE(fails_with(team.run(sum_of(data, data)), Code::kMismatch, "ranks disagree"));
    });
  }
}

// Rank 1 has more room for rank 0's block than that takes.
TEST_P(Teams, AShortBlockShiftsNoOther) {
  run(4, [&](Member& /*member*/, Team& team) {
    const Numbers own(2, team.rank() + 1);
    std::vector<Numbers> gathered(4, Numbers(2));
    gathered[0].resize(team.rank() == 1 ? 3 : 2);
    Blocks blocks;
    blocks.add_input(buffer_of(own));
    for (const Numbers& block : gathered) {
      blocks.add_output(buffer_of(block));
    }
    const Status status = team.run({.kind = Kind::kAllgatherv, .blocks = &blocks});
    EXPECT_TRUE(status.ok() ? gathered[3] == Numbers(2, 4) : status.code() == Code::kMismatch);
  });
}

TEST_P(Teams, ADeathIsEverySurvivorsErrorAgainAndAgain) {
  for (const bool warmed_up : {false, true}) {
    for (const std::size_t count : {1, 50000}) {
      run_mortal(5, [&](Member& member, Team& team) {
        const Numbers data(count);
        EXPECT_TRUE(!warmed_up || succeeds(team.run(sum_of(data, data))));
        member.meet();
        if (team.rank() == 3) {
          return false;
        }
        for (int attempt = 0; attempt < 2; ++attempt) {
          EXPECT_TRUE(fails_with(team.run(sum_of(data, data)), Code::kPeerDied, "rank 3 has died"));
        }
        return true;
      });
    }
  }
}

TEST_P(Teams, ADeathEndsTheCallsOfAllImages) {
  run_mortal(3, [&](Member& member, Team& team) {
    Result<std::unique_ptr<Images>> made = Images::create(team, 3 - team.rank());
    EXPECT_TRUE(succeeds(made.status()));
    member.meet();
    if (team.rank() == 1 || !made.ok()) {
      return false;
    }
    const Images& images = **made;
    const std::vector<Numbers> data(images.local_count(), Numbers(5));
    std::vector<std::unique_ptr<Request>> runs;
    runs.reserve(data.size());
    for (int local = 0; local < images.local_count(); ++local) {
      runs.push_back(start(images.image(local), sum_of(data[local], data[local])));
    }
    for (const std::unique_ptr<Request>& run : runs) {
      EXPECT_TRUE(fails_with(member.lane().wait(*run), Code::kPeerDied, "rank 1 has died"));
    }
    return true;
  });
}

TEST_P(Teams, ARankThatFinalizesIsTheErrorOfThoseThatWaitForIt) {
  for (const bool warmed_up : {false, true}) {
    run(5, [&](Member& /*member*/, Team& team) {
      EXPECT_TRUE(!warmed_up || succeeds(team.run({})));
      if (team.rank() != 2) {
        EXPECT_TRUE(fails_with(team.run({}), Code::kPeerFinalized, "rank 2 has finalized"));
      }
    });
  }
}

TEST_P(Teams, ARootMayFinalizeStraightAfterItsBroadcast) {
  run(5, [](Member& /*member*/, Team& team) {
    for (std::uint32_t call = 0; call < 10; ++call) {
      const Numbers data = inputs_of(team.rank(), 1, 300, call);
      EXPECT_TRUE(succeeds(team.run({.kind = Kind::kBroadcast, .output = buffer_of(data), .root = 1})));
      EXPECT_TRUE(data == inputs_of(1, 1, 300, call));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(
    Over, Teams,
    testing::Values(Variant{"shm", {}, "shared memory"},
                    Variant{"tiny_shm",
                            {.settings = {.shm_ring_bytes = 16 << 10, .shm_team_bytes = 4 << 10}},
                            "shared memory"},
                    Variant{"shm_messages", {.settings = {.shm_teams = 0}}, "messages"},
                    Variant{"delays", {.network = Network::kTest, .seed = 5}, "messages"},
                    Variant{
                        "nodes_with_delays", {.network = Network::kNodesOverTest, .seed = 6}, "within nodes"},
                    Variant{"ucx", {.network = Network::kUcx}, "messages"},
                    Variant{"nodes_over_ucx", {.network = Network::kNodesOverUcx}, "within nodes"}),
    testing::PrintToStringParamName());

TEST(Boards, AreBoundedAndReusedWhenATeamIsFreed) {
  test::Cluster({.settings = {.shm_teams = 2}}).run(3, [](Member& member) {
    TeamResources resources{member.messenger(), member.settings(), member.neighbourhood()};
    Team world(resources, member.job().group, member.world().context);
    std::vector<std::unique_ptr<Team>> teams;
    const auto path_of_new_team = [&] {
      teams.push_back(world.duplicate());
      EXPECT_TRUE(succeeds(teams.back()->run({})));
      return std::string(teams.back()->last_path());
    };
    EXPECT_EQ(path_of_new_team(), "shared memory");
    EXPECT_EQ(path_of_new_team(), "shared memory");
    if (member.rank() != 1) {
      teams.front().reset();
    }
    EXPECT_EQ(path_of_new_team(), "messages, dissemination");
    teams.front().reset();
    EXPECT_EQ(path_of_new_team(), "shared memory");
  });
}

TEST(Boards, TakeSmallCallsOfAKindInOneExchange) {
  test::Cluster({}).run(3, [](Member& member) {
    TeamResources resources{member.messenger(), member.settings(), member.neighbourhood()};
    Team world(resources, member.job().group, member.world().context);
    const std::vector data(50, inputs_of(member.rank(), 1, 9));
    std::vector<Collective> calls;
    calls.reserve(data.size());
    for (const Numbers& each : data) {
      calls.push_back(sum_of(each, each));
    }
    const Recorder& recorder = member.lane().observer().turn_on();
    EXPECT_TRUE(succeeds(run_together(world, calls)));
    EXPECT_TRUE(data == std::vector(50, inputs_of(0, 3, 9)));
    const auto shared = static_cast<std::size_t>(Protocol::kSharedCollective);
    EXPECT_EQ(recorder.tallies()[index_of(PeerTable::self())][shared].operations, 1U);
  });
}

// In fp16 itself, each 1 would be lost beside 2048, and the other sum would overflow.
TEST(Boards, RoundANarrowSumOnlyOnce) {
  test::Cluster({}).run(3, [](Member& member) {
    TeamResources resources{member.messenger(), member.settings(), member.neighbourhood()};
    Team world(resources, member.job().group, member.world().context);
    for (const std::size_t count : {1, 40001}) {
      for (const bool averages : {false, true}) {
        const std::uint16_t term = member.rank() == 0 ? 0x6800 : 0x3c00;
        const std::vector<std::uint16_t> data(count, averages ? 0x7bff : term);
        EXPECT_TRUE(succeeds(world.run({Kind::kAllreduce,
                                        buffer_of(data),
                                        buffer_of(data),
                                        0,
                                        {{ElementType::kFloat}, NarrowFloat::kHalf, averages}})));
        EXPECT_TRUE(data == std::vector<std::uint16_t>(count, averages ? 0x7bff : 0x6801));
      }
    }
  });
}

TEST(Boards, RecordWhatAWaitIsFor) {
  std::atomic<bool> has_waited = false;
  test::Cluster({}).run(2, [&](Member& member) {
    struct Onlooker final : Task {
      bool advance() override {
        if (lane->awaited() != nullptr && lane->awaited()->describe() == "barrier among 2 ranks") {
          std::vector<Peer> awaited;
          lane->awaited()->list_awaited(awaited);
          *seen = *seen || (awaited.size() == 1 && lane->peers().name(awaited.front()) == "rank 1");
        }
        return false;
      }
      Lane* lane = nullptr;
      std::atomic<bool>* seen = nullptr;
    };
    TeamResources resources{member.messenger(), member.settings(), member.neighbourhood()};
    Team world(resources, member.job().group, member.world().context);
    EXPECT_TRUE(succeeds(world.run({})));
    Onlooker onlooker;
    if (member.rank() == 0) {
      onlooker.lane = &member.lane();
      onlooker.seen = &has_waited;
      member.lane().tasks().push_back(onlooker);
    } else {
      member.progress_until([&] { return has_waited.load(); });
    }
    EXPECT_TRUE(succeeds(world.run({})));
    EXPECT_EQ(member.lane().awaited(), nullptr);
  });
}

TEST(Boards, ShowBothCallsWhenRanksDisagreeOnTheType) {
  test::Cluster({}).run(2, [](Member& member) {
    TeamResources resources{member.messenger(), member.settings(), member.neighbourhood()};
    Team world(resources, member.job().group, member.world().context);
    const Numbers data(10);
    Collective call = sum_of(data, data);
    call.combination.reduction.type = member.rank() == 0 ? ElementType::kFloat : ElementType::kInt32;
    const Status status = world.run(call);
    EXPECT_TRUE(fails_with(status, Code::kMismatch, "rank 0 called allreduce (sum) of 10 float"));
    EXPECT_TRUE(fails_with(status, Code::kMismatch, "rank 1 called allreduce (sum) of 10 int32"));
  });
}

}  // namespace
}  // namespace weft::coll
