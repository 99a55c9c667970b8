// The program's active messages under floods, deaths and finalization.

#include <algorithm>
#include <thread>

#include "host/am/service.h"
#include "tests/host/transport/suite.h"

namespace weft::test {
namespace {

constexpr unsigned kCredits = 4;
constexpr int kRanks = 3;

// One rank's service, with a request that takes an integer and a reply. Its constructor is collective, and it
// must outlive the lane, so its destructor finalizes the rank.
class Station {
 public:
  explicit Station(Member& member)
      : service(member.lane(), kCredits,
                [this](std::uint64_t) { return am::WindowMemory{buffer_of(window)}; }),
        member_(member),
        request_(add("request", false, &Station::run_request)),
        reply_(add("reply", true, &Station::run_reply)) {
    member.meet();
  }
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;
  ~Station() { member_.finalize(); }

  Status send(int rank, int value, am::Call call = {}) {
    call.handler = request_;
    call.arguments = bytes_of(value);
    Result<am::Route> route = service.route_request(member_.world(), rank);
    WEFT_TRY(route.status());
    Status sent = service.send(*route, call).status();
    most_queued = std::max(most_queued, service.queued_requests());
    return sent;
  }

  // Collective, so that no request comes before it.
  void serve(std::function<void(std::uint64_t serial, int value)> function) {
    on_request = std::move(function);
    member_.meet();
  }

  void reply(std::uint64_t serial) {
    am::Call call{.handler = reply_, .kind = am::Kind::kMedium, .payload = buffer_of(filler)};
    EXPECT_TRUE(succeeds(service.send(*service.route_reply(serial), call).status()));
  }

  const std::string filler = pattern(kMinPayloadLimitBytes, 1);
  const std::string window = std::string(kLargeBytes, '\0');
  am::Service service;
  std::function<void(std::uint64_t serial, int value)> on_request;
  int requests = 0;
  int replies = 0;
  std::size_t most_queued = 0;

 private:
  am::HandlerKey add(const char* name, bool is_reply, am::Callable::Function* run) {
    constexpr unsigned kAllKinds = 0xf;
    const am::Declaration declaration{
        .name = name, .is_reply = is_reply, .kinds = kAllKinds, .argument_bytes = is_reply ? 0 : sizeof(int)};
    return *service.add_handler(declaration, {run, std::shared_ptr<void>(this, [](void*) {})});
  }

  static void run_request(void* self, std::uint64_t serial, const std::byte* arguments, const std::byte*,
                          std::size_t) {
    auto& station = *static_cast<Station*>(self);
    ++station.requests;
    if (station.on_request) {
      station.on_request(serial, read_as<int>({arguments, sizeof(int)}));
    }
  }

  static void run_reply(void* self, std::uint64_t, const std::byte*, const std::byte*, std::size_t) {
    ++static_cast<Station*>(self)->replies;
  }

  Member& member_;
  am::HandlerKey request_;
  am::HandlerKey reply_;
};

am::Call with_payload(am::Kind kind, const std::string& payload, JointRequest* sent = nullptr) {
  return {.kind = kind, .payload = buffer_of(payload), .sent = sent};
}

class Sends final : public JointRequest {
  std::string describe() const override { return "the test's payloads"; }
};

TEST_P(EveryTransport, FloodsWithRepliesStayWithinTheCredits) {
  constexpr int kRounds = 100;
  for (const int targets : {1, kRanks}) {
    run(kRanks, [&](Member& member) {
      Station station(member);
      station.serve([&](std::uint64_t serial, int) { station.reply(serial); });
      for (int sent = 1; sent <= kRounds * targets; ++sent) {
        EXPECT_TRUE(
            succeeds(station.send(sent % targets, 0, with_payload(am::Kind::kMedium, station.filler))));
        // All that any queue can hold is a request, or its reply, that has not come home.
        ASSERT_LE(sent - station.replies, static_cast<int>(kCredits) * targets);
      }
      EXPECT_TRUE(succeeds(station.service.drain()));
      EXPECT_EQ(station.replies, kRounds * targets);
      member.meet();
      EXPECT_EQ(station.requests, member.rank() < targets ? kRounds * kRanks : 0);
    });
  }
}

TEST_P(EveryTransport, FloodsThatDeferredWorkPassesOnNeitherDeadlockNorPileUp) {
  constexpr int kChains = 150;
  for (const int hops : {3, 7}) {
    std::atomic<int> ended = 0;
    run(kRanks, [&](Member& member) {
      Station station(member);
      station.serve([&](std::uint64_t serial, int left) {
        station.reply(serial);
        // All to one and back, so that rank 0 gets more than it can pass on.
        const int target = member.rank() == 0 ? 1 : 0;
        if (left == 0) {
          ++ended;
        } else {
          station.service.defer([&, target, left] { EXPECT_TRUE(succeeds(station.send(target, left - 1))); });
        }
      });
      for (int chain = 0; chain < kChains; ++chain) {
        EXPECT_TRUE(succeeds(station.send(chain % kRanks, hops)));
      }
      member.progress_until([&] { return ended == kChains * kRanks; });
      if (hops < static_cast<int>(am::kLevelCount)) {
        // At each level: what makes it congested, and what the peers' credits then still let in.
        EXPECT_LE(station.most_queued, hops * kCredits * (1 + kRanks));
      }
    });
  }
}

TEST_P(EveryTransport, AStalledRankHoldsBackWhatIsPassedOnToIt) {
  constexpr int kCount = 200;
  std::atomic<bool> is_held_back = false;
  run(kRanks, [&](Member& member) {
    Station station(member);
    station.serve([&](std::uint64_t, int) {
      if (member.rank() == 1) {
        station.service.defer([&] { EXPECT_TRUE(succeeds(station.send(2, 0))); });
        is_held_back = is_held_back || station.service.queued_requests() >= kCredits;
      }
    });
    // Connected first, since that may take both ends.
    EXPECT_TRUE(succeeds(member.rank() == 1 ? station.send(2, 0) : Status()));
    EXPECT_TRUE(succeeds(station.service.drain()));
    member.meet();
    for (int index = 0; member.rank() == 0 && index < kCount; ++index) {
      EXPECT_TRUE(succeeds(station.send(1, 0)));
    }
    while (member.rank() == 2 && !is_held_back) {
      std::this_thread::yield();
    }
    member.progress_until(
        [&] { return member.rank() == 0 || station.requests >= kCount + member.rank() - 1; });
    member.meet();
    EXPECT_LE(station.most_queued, 2 * kCredits);
  });
}

TEST_P(EveryTransport, TheServiceThreadParksMessagesWithinTheCreditsForTheProgramToRunInOrder) {
  constexpr int kCount = 5 * kCredits;
  run(2, [&](Member& member) {
    Station station(member);
    station.on_request = [&, program = std::this_thread::get_id()](std::uint64_t, int index) {
      EXPECT_EQ(std::this_thread::get_id(), program);
      EXPECT_EQ(index, station.requests - 1);
    };
    if (member.rank() == 0) {
      const std::string large = pattern(kLargeBytes, 2);
      std::string go(1, ' ');
      EXPECT_TRUE(succeeds(receive(member, 1, 0, go)));
      for (int index = 0; index < kCount; ++index) {
        EXPECT_TRUE(
            succeeds(station.send(1, index, index == 1 ? with_payload(am::Kind::kLong, large) : am::Call{})));
      }
    } else {
      member.lane().need_service_thread();
      EXPECT_TRUE(succeeds(send(member, 0, 0, "!")));
      while (station.service.parked_messages() < kCredits) {
        const LaneLock::Pause computing(member.lane().lock());
        std::this_thread::yield();
      }
      EXPECT_EQ(station.service.parked_messages(), kCredits);
      EXPECT_EQ(station.requests, 0);
      EXPECT_TRUE(station.window == pattern(kLargeBytes, 2));
      member.progress_until([&] { return station.requests == kCount; });
    }
    member.meet();
  });
}

TEST_P(EveryTransport, ADeathEndsTheWaitsForCreditsPayloadsAndQueuedRequests) {
  std::atomic<bool> has_stalled = false;
  std::atomic<bool> has_queued = false;
  run(2, [&](Member& member) {
    Station station(member);
    if (member.rank() == 1) {
      has_stalled = true;
      has_queued.wait(false);
      member.die();
      return;
    }
    station.on_request = [&](std::uint64_t, int) {
      for (unsigned index = 0; index < 3 * kCredits; ++index) {
        station.service.defer([&] { EXPECT_TRUE(succeeds(station.send(1, 0))); });
      }
    };
    member.progress_until([&] { return has_stalled.load(); });
    Sends sends;
    EXPECT_TRUE(succeeds(station.send(1, 0, with_payload(am::Kind::kRendezvous, station.filler, &sends))));
    EXPECT_TRUE(succeeds(station.send(0, 0)));
    member.progress_until([&] { return station.service.queued_requests() == 2 * kCredits; });
    has_queued = true;
    has_queued.notify_one();

    EXPECT_TRUE(fails_with(station.send(1, 0), Code::kPeerDied, "rank 1 has died"));
    EXPECT_TRUE(fails_with(member.lane().wait(sends), Code::kPeerDied, "rendezvous request 'request'"));
    std::string said;
    for (Status failure = station.service.drain(); !failure.ok(); failure = station.service.drain()) {
      EXPECT_TRUE(fails_with(failure, Code::kPeerDied));
      said += failure.message();
    }
    EXPECT_NE(said.find(concat("may not have handled the last ", kCredits + 1)), std::string::npos) << said;
    EXPECT_EQ(station.service.queued_requests(), 0U);
  });
}

TEST_P(EveryTransport, APayloadThatFailsWithNobodyToTellIsAFailureOfItsTarget) {
  run(2, [&](Member& member) {
    Sends sends;
    Station station(member);
    if (member.rank() == 1) {
      EXPECT_TRUE(succeeds(station.send(0, 0, with_payload(am::Kind::kRendezvous, station.filler, &sends))));
      EXPECT_TRUE(succeeds(station.service.drain()));
      member.die();
      return;
    }
    member.progress_until([&] { return !member.lane().peers()[member.peer(1)].loss.ok(); });
    EXPECT_TRUE(succeeds(station.service.rendezvous().accept(1, buffer_of(station.window), nullptr, {})));
    EXPECT_TRUE(fails_with(station.service.take_failure(), Code::kPeerDied, "from rank 1"));
  });
}

TEST_P(EveryTransport, ARankThatFinalizesRefusesWhatItHasNotHandled) {
  run(2, [&](Member& member) {
    Station station(member);
    if (member.rank() == 1) {
      member.progress_until([&] { return station.requests != 0; });
      EXPECT_TRUE(succeeds(station.service.close()));
      member.meet();
      return;
    }
    EXPECT_TRUE(fails_with(station.send(1, 0, with_payload(am::Kind::kRendezvous, station.filler)),
                           Code::kPeerFinalized, "to rank 1: rank 1 has finalized"));
    EXPECT_TRUE(succeeds(station.send(1, 0)));
    EXPECT_TRUE(fails_with(station.service.drain(), Code::kPeerFinalized, "short request 'request'"));
    member.meet();
    member.progress_until([&] { return member.lane().peers()[member.peer(1)].finalized; });
    EXPECT_TRUE(fails_with(station.send(1, 0), Code::kPeerFinalized));
    EXPECT_TRUE(succeeds(station.service.close()));
  });
}

}  // namespace
}  // namespace weft::test
