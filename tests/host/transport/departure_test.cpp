// A rank dies here by destroying its transport. Tests with real processes kill them.

#include <array>
#include <latch>

#include "tests/host/transport/suite.h"

namespace weft::test {
namespace {

// With six ranks, start-up leaves these two unconnected. They are on different pretend nodes.
constexpr int kSize = 6;
constexpr int kSurvivor = 0;
constexpr int kLeaver = 3;
constexpr int kLastWordCount = 10;  // they fit the smallest ring

// The other ranks stay in the job until the survivor is done.
void run_survivor_and_leaver(const Variant& variant, const Cluster::Function& survivor,
                             const Cluster::Function& leaver) {
  std::atomic<bool> done = false;
  Cluster(variant.options).run(kSize, [&](Member& member) {
    if (member.rank() == kSurvivor) {
      survivor(member);
      done = true;
    } else if (member.rank() == kLeaver) {
      leaver(member);
    } else {
      member.progress_until([&] { return done.load(); });
    }
  });
}

// Only shared memory takes messages while their target makes no progress.
bool sender_needs_help(const Variant& variant) {
  return variant.options.network != Network::kSharedMemory;
}

void send_last_words(Member& member) {
  for (int index = 0; index < kLastWordCount; ++index) {
    EXPECT_TRUE(succeeds(send(member, kSurvivor, 0, pattern(100, index))));
  }
}

void expect_last_words_then(Member& member, Code code, std::string_view words) {
  for (int index = 0; index < kLastWordCount; ++index) {
    ASSERT_TRUE(receives(member, kLeaver, 0, pattern(100, index))) << "message " << index;
  }
  std::string none;
  EXPECT_TRUE(fails_with(receive(member, kLeaver, 0, none), code, words));
  EXPECT_TRUE(
      fails_with(member.messenger().wait_for_message(member.world(), kLeaver, 0).status(), code, words));
  EXPECT_TRUE(fails_with(send(member, kLeaver, 0, pattern(kLargeBytes, 1)), code, words));
}

void send_last_words_and_die(Member& member) {
  send_last_words(member);
  EXPECT_TRUE(succeeds(member.lane().flush()));
  member.die();
}

TEST_P(EveryTransport, MessagesOfADeadRankAreReceivedBeforeItsDeathIsReported) {
  run_survivor_and_leaver(
      GetParam(), [](Member& member) { expect_last_words_then(member, Code::kPeerDied, "rank 3 has died"); },
      send_last_words_and_die);
}

TEST_P(EveryTransport, MessagesOfARankThatDiedBeforeTheFirstReceiveAreNotLost) {
  std::atomic<bool> dead = false;
  const auto survivor = [&](Member& member) {
    if (sender_needs_help(GetParam())) {
      member.progress_until([&] { return dead.load(); });
    }
    dead.wait(false);
    expect_last_words_then(member, Code::kPeerDied, "rank 3 has died");
  };
  run_survivor_and_leaver(GetParam(), survivor, [&](Member& member) {
    send_last_words_and_die(member);
    dead = true;
    dead.notify_all();
  });
}

TEST_P(EveryTransport, OfferOfARankThatDiedBeforeTheFirstReceiveKeepsItsPlace) {
  const std::string payload = pattern(kLargeBytes, 1);
  std::latch dead(1);
  const auto survivor = [&](Member& member) {
    if (sender_needs_help(GetParam())) {
      EXPECT_TRUE(member.messenger().wait_for_message(member.world(), kLeaver, 1).ok());
      EXPECT_TRUE(succeeds(send(member, kLeaver, 0, "both are here")));
      member.progress_until([&] { return !member.lane().peers()[member.peer(kLeaver)].loss.ok(); });
    }
    dead.wait();
    std::string buffer(kLargeBytes, '?');
    EXPECT_TRUE(fails_with(receive(member, kLeaver, kAnyTag, buffer), Code::kPeerDied));
    EXPECT_TRUE(receives(member, kLeaver, kAnyTag, "second"));
  };
  run_survivor_and_leaver(GetParam(), survivor, [&](Member& member) {
    SendRequest first;
    member.messenger().send(member.world(), kSurvivor, 0, buffer_of(payload), first);
    EXPECT_TRUE(succeeds(send(member, kSurvivor, 1, "second")));
    if (sender_needs_help(GetParam())) {
      EXPECT_TRUE(receives(member, kSurvivor, 0, "both are here"));
    }
    member.die();
    dead.count_down();
  });
}

TEST_P(EveryTransport, MessagesOfAFinalizedRankAreReceivedBeforeItsEndIsReported) {
  run_survivor_and_leaver(
      GetParam(),
      [](Member& member) { expect_last_words_then(member, Code::kPeerFinalized, "rank 3 has finalized"); },
      send_last_words);
}

TEST_P(EveryTransport, WaitForARankThatFinalizedWithoutEverConnectingFails) {
  const auto survivor = [](Member& member) {
    std::string none;
    EXPECT_TRUE(fails_with(receive(member, kLeaver, 0, none), Code::kPeerFinalized, "rank 3 has finalized"));
  };
  run_survivor_and_leaver(GetParam(), survivor, [](Member& /*member*/) {});
}

TEST_P(EveryTransport, WaitForARankThatDiedWithoutEverConnectingFails) {
  std::latch dead(1);
  const auto survivor = [&](Member& member) {
    dead.wait();
    std::string none;
    EXPECT_TRUE(fails_with(receive(member, kLeaver, 0, none), Code::kPeerDied, "rank 3 has died"));
    EXPECT_TRUE(fails_with(send(member, kLeaver, 0, ""), Code::kPeerDied, "rank 3 has died"));
  };
  run_survivor_and_leaver(GetParam(), survivor, [&](Member& member) {
    member.die();
    dead.count_down();
  });
}

TEST_P(EveryTransport, TransfersInFlightFailWhenThePeerDies) {
  const std::string payload = pattern(kLargeBytes, 1);
  const auto survivor = [&](Member& member) {
    EXPECT_TRUE(member.messenger().wait_for_message(member.world(), kLeaver, 0).ok());
    std::array<SendRequest, 2> sends;
    ReceiveRequest posted;
    member.messenger().receive(member.world(), kLeaver, 1, {}, posted);
    member.messenger().send(member.world(), kLeaver, 0, buffer_of(payload), sends[0]);
    member.messenger().send(member.world(), kLeaver, 1, {}, sends[1], SendMode::kSynchronous);
    for (Request* request : std::array<Request*, 3>{&sends[0], &sends[1], &posted}) {
      EXPECT_TRUE(fails_with(member.lane().wait(*request), Code::kPeerDied, "rank 3 has died"));
    }
    // Its offer has arrived, but the payload went with it.
    std::string buffer(kLargeBytes, '?');
    EXPECT_TRUE(fails_with(receive(member, kLeaver, 0, buffer), Code::kPeerDied, "rank 3 has died"));
  };
  run_survivor_and_leaver(GetParam(), survivor, [&](Member& member) {
    SendRequest unanswered;
    member.messenger().send(member.world(), kSurvivor, 0, buffer_of(payload), unanswered);
    EXPECT_TRUE(member.messenger().wait_for_message(member.world(), kSurvivor, 1).ok());
    member.die();
  });
}

TEST_P(EveryTransport, SendsThatWaitForRoomEndWhenThePeerDies) {
  std::latch full(1);
  const auto survivor = [&](Member& member) {
    EXPECT_TRUE(receives(member, kLeaver, 0, "I stop here"));
    const std::string payload(kMinPayloadLimitBytes, 'x');
    std::deque<SendRequest> sends;
    while (sends.size() < 100 || sends[sends.size() - 100].done()) {
      member.messenger().send(member.world(), kLeaver, 0, buffer_of(payload), sends.emplace_back());
      member.lane().progress();
    }
    full.count_down();
    for (SendRequest& request : sends) {
      const Status status = member.lane().wait(request);
      ASSERT_TRUE(status.ok() || status.code() == Code::kPeerDied) << status.message();
    }
  };
  run_survivor_and_leaver(GetParam(), survivor, [&](Member& member) {
    EXPECT_TRUE(succeeds(send(member, kSurvivor, 0, "I stop here")));
    EXPECT_TRUE(succeeds(member.lane().flush()));
    full.wait();
    member.die();
  });
}

TEST_P(EveryTransport, HandlersHearOfADeathOnce) {
  run(3, [](Member& member) {
    Recorder recorder(member);
    if (member.rank() == 2) {
      member.die();
      return;
    }
    const auto reports = [&] {
      return std::count(recorder.lost.begin(), recorder.lost.end(), member.peer(2));
    };
    member.lane().watch(member.peer(2));
    member.progress_until([&] { return reports() != 0; });
    member.lane().post(member.peer(2), message_of("dropped"));
    member.finalize();
    EXPECT_EQ(reports(), 1);
  });
}

TEST_P(EveryTransport, WildcardReceiveFailsOnlyWhenNoSenderIsLeft) {
  run(3, [](Member& member) {
    std::string none;
    if (member.rank() == 0) {
      EXPECT_TRUE(fails_with(receive(member, 1, 0, none), Code::kPeerFinalized));
      EXPECT_TRUE(succeeds(send(member, 2, 0, "rank 1 has left")));
      EXPECT_TRUE(receives(member, kAnySource, 0, "I have not"));
      EXPECT_TRUE(
          fails_with(receive(member, kAnySource, 0, none), Code::kPeerFinalized, "no other rank is left"));
    } else if (member.rank() == 2) {
      EXPECT_TRUE(receives(member, 0, 0, "rank 1 has left"));
      EXPECT_TRUE(succeeds(send(member, 0, 0, "I have not")));
    }
  });
}

// Passes messages round a ring until something fails, which may be a neighbour that has given up.
void pass_round_until_failure(Member& member) {
  const int behind = (member.rank() + member.size() - 1) % member.size();
  for (std::size_t round = 0;; ++round) {
    const std::string outgoing = pattern(round % 2 == 0 ? 100 : 10'000, round);
    const std::string incoming(outgoing.size(), '?');
    SendRequest sent;
    ReceiveRequest received;
    member.messenger().receive(member.world(), behind, 0, buffer_of(incoming), received);
    member.messenger().send(member.world(), (member.rank() + 1) % member.size(), 0, buffer_of(outgoing),
                            sent);
    const std::array<Status, 2> outcomes = {member.lane().wait(received), member.lane().wait(sent)};
    ASSERT_TRUE(!outcomes[0].ok() || incoming == outgoing);
    for (const Status& outcome : outcomes) {
      if (!outcome.ok()) {
        EXPECT_TRUE(outcome.code() == Code::kPeerDied || outcome.code() == Code::kPeerFinalized)
            << outcome.message();
        return;
      }
    }
  }
}

class DroppedRank : public testing::TestWithParam<int> {};

TEST_P(DroppedRank, EndsEveryRanksWaitWithAnErrorWheneverItHappens) {
  const int seed = GetParam();
  Cluster({.network = Network::kTest, .seed = static_cast<std::uint64_t>(seed)}).run(4, [&](Member& member) {
    if (member.rank() == seed % 4) {
      member.drop_within(40);
    }
    pass_round_until_failure(member);
  });
}

INSTANTIATE_TEST_SUITE_P(, DroppedRank, testing::Range(1, 25),
                         [](const auto& seed) { return concat("test_seed_", seed.param); });

}  // namespace
}  // namespace weft::test
