#include <poll.h>

#include <numeric>

#include "tests/host/transport/suite.h"

namespace weft::test {
namespace {

// Every small size, and those around each power of two and the limit.
std::vector<std::size_t> payload_sizes(std::size_t limit) {
  std::vector<std::size_t> sizes(300);
  std::iota(sizes.begin(), sizes.end(), 0);
  for (std::size_t size = 512; size < limit; size *= 2) {
    sizes.insert(sizes.end(), {size - 1, size, size + 1});
  }
  sizes.insert(sizes.end(), {limit - 1, limit});
  return sizes;
}

TEST_P(EveryTransport, MessagesOfEverySizeArriveWholeAndInOrder) {
  run(3, [](Member& member) {
    Recorder recorder(member);
    const int ahead = (member.rank() + 1) % 3;
    const int behind = (member.rank() + 2) % 3;
    const auto shapes_for = [&](int rank) {
      const std::size_t limit = member.lane().max_payload_bytes(member.peer(rank));
      EXPECT_GE(limit, kMinPayloadLimitBytes);
      std::vector<std::pair<std::size_t, std::size_t>> shapes;
      for (const std::size_t payload_bytes : payload_sizes(limit)) {
        shapes.insert(shapes.end(),
                      {{0, payload_bytes}, {16, payload_bytes}, {kMaxHeaderBytes, payload_bytes}});
      }
      for (std::size_t header_bytes = 0; header_bytes <= kMaxHeaderBytes; ++header_bytes) {
        shapes.insert(shapes.end(), {{header_bytes, 0}, {header_bytes, 33}});
      }
      return shapes;
    };

    std::uint64_t seed = 0;
    for (const auto& [header_bytes, payload_bytes] : shapes_for(ahead)) {
      member.lane().post(member.peer(ahead),
                         message_of(pattern(header_bytes, seed), pattern(payload_bytes, ~seed)));
      ++seed;
    }
    const auto expected = shapes_for(behind);
    recorder.wait_for(expected.size());
    for (std::size_t index = 0; index < expected.size(); ++index) {
      const Recorder::Entry& entry = recorder.entries[index];
      ASSERT_EQ(entry.source, behind);
      ASSERT_TRUE(entry.header == pattern(expected[index].first, index)) << "message " << index;
      ASSERT_TRUE(entry.payload == pattern(expected[index].second, ~index)) << "message " << index;
    }
  });
}

TEST_P(EveryTransport, SendFreesItsHeaderAtOnceAndItsPayloadOnCompletion) {
  constexpr std::size_t kCount = 600;
  run(2, [&](Member& member) {
    Recorder recorder(member);
    if (member.rank() == 1) {
      recorder.wait_for(kCount);
      for (std::size_t index = 0; index < kCount; ++index) {
        ASSERT_EQ(recorder.entries[index].header, concat(index));
        ASSERT_TRUE(recorder.entries[index].payload == pattern(kMinPayloadLimitBytes, index));
      }
      return;
    }
    std::vector<std::string> payloads(kCount);
    std::vector<Completion> sent(kCount);
    for (std::size_t index = 0; index < kCount; ++index) {
      payloads[index] = pattern(kMinPayloadLimitBytes, index);
      member.lane().send(member.peer(1), message_of(concat(index), payloads[index]), sent[index]);
    }
    for (std::size_t index = 0; index < kCount; ++index) {
      EXPECT_TRUE(succeeds(finish(member, sent[index])));
      payloads[index].assign(kMinPayloadLimitBytes, '!');
    }
  });
}

TEST_P(EveryTransport, MessagesToSelfWaitForProgress) {
  run(1, [](Member& member) {
    constexpr std::size_t kCount = 3000;
    Recorder recorder(member);
    for (std::size_t index = 0; index < kCount; ++index) {
      member.lane().post(PeerTable::self(), message_of(concat(index), pattern(index % 500, index)));
    }
    EXPECT_TRUE(recorder.entries.empty());
    recorder.wait_for(kCount);
    for (std::size_t index = 0; index < kCount; ++index) {
      ASSERT_EQ(recorder.entries[index].header, concat(index));
    }
  });
}

// Each rank floods the targets with requests, to which their handlers reply.
void flood(Member& member, int target_count, std::size_t request_count) {
  const auto size = static_cast<std::size_t>(member.size());
  std::vector<std::size_t> requests_from(size);
  std::vector<std::size_t> replies_from(size);
  const auto payload_for = [](std::size_t index) { return pattern(index * 37 % 1500, index); };
  Recorder recorder(member);
  const auto react = [&](const Recorder::Entry& entry) {
    const bool is_request = entry.header == "request";
    const std::size_t index = (is_request ? requests_from : replies_from)[entry.source]++;
    EXPECT_TRUE(entry.payload == payload_for(index))
        << entry.header << ' ' << index << " of " << entry.source;
    if (is_request) {
      member.lane().post(member.peer(entry.source), message_of("reply", entry.payload));
    }
  };
  recorder.react = react;
  member.meet();

  for (std::size_t index = 0; index < request_count; ++index) {
    for (int target = 0; target < target_count; ++target) {
      member.lane().post(member.peer(target), message_of("request", payload_for(index)));
    }
  }
  const std::size_t expected = request_count * (target_count + (member.rank() < target_count ? size : 0));
  recorder.wait_for(expected);
  member.finalize();
  EXPECT_EQ(recorder.entries.size(), expected);
}

TEST_P(EveryTransport, FloodOfOneRankKeepsEachSendersOrder) {
  run(8, [](Member& member) { flood(member, 1, 400); });
}

TEST_P(EveryTransport, FloodOfAllRanksDoesNotDeadlock) {
  run(5, [](Member& member) { flood(member, member.size(), 200); });
}

TEST_P(EveryTransport, LastMessagesOfARankThatFinalizesAtOnceArrive) {
  run(9, [](Member& member) {
    constexpr std::size_t kCount = 20;
    Recorder recorder(member);
    for (std::size_t index = 0; index < kCount * member.size(); ++index) {
      member.lane().post(member.peer(static_cast<int>(index) % member.size()),
                         message_of("", pattern(2000, index)));
    }
    if (member.rank() % 3 == 0) {
      recorder.wait_for(kCount * member.size());
    }
  });
}

// A sleep has a time limit, so only the descriptor shows that it is the message that wakes a rank.
TEST_P(EveryTransport, MessageWakesASleepingRank) {
  std::atomic<bool> asleep = false;
  run(3, [&](Member& member) {
    Recorder recorder(member);
    if (member.rank() == 0) {
      member.lane().post(member.peer(2), message_of("connect"));
      EXPECT_TRUE(succeeds(member.lane().flush()));
      member.progress_until([&] { return asleep.load(); });
      member.lane().post(member.peer(2), message_of("wake up"));
    } else if (member.rank() == 2) {
      recorder.wait_for(1);
      auto& transport = *const_cast<Transport*>(member.lane().route(member.peer(0)));
      pollfd descriptor{.fd = transport.sleep_descriptor(), .events = POLLIN};
      while (!transport.prepare_to_sleep() || poll(&descriptor, 1, 0) != 0) {
        transport.wake_up();
        transport.poll();
        transport.check_peers();
      }
      asleep = true;
      EXPECT_EQ(poll(&descriptor, 1, 20'000), 1);
      transport.wake_up();
      recorder.wait_for(2);
    }
    member.meet();
  });
}

}  // namespace
}  // namespace weft::test
