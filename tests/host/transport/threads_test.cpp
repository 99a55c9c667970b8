#include <future>
#include <thread>

#include "tests/host/transport/suite.h"

namespace weft::test {
namespace {

// Runs `function(index)` on so many threads, with the member's own hold on the lane let go.
void on_threads(Member& member, int count, const std::function<void(int)>& function) {
  member.lane().allow_threads();
  const LaneLock::Pause pause(member.lane().lock());
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) {
    threads.emplace_back(function, index);
  }
}

TEST_P(EveryTransport, ThreadsThatBlockInOneLaneDoNotHoldEachOtherUp) {
  run(2, [](Member& member) {
    const int other = 1 - member.rank();
    // Even threads send to the odd thread of the other rank that has their tag.
    on_threads(member, 4, [&](int index) {
      const int tag = index / 2;
      for (int round = 0; round < 40; ++round) {
        const std::string payload = pattern(round % 8 == 0 ? kLargeBytes : 24, hash_combine(tag, round));
        const LaneGuard guard(member.lane());
        if (index % 2 == 0) {
          ASSERT_TRUE(succeeds(send(member, other, tag, payload, SendMode::kSynchronous)));
        } else {
          ASSERT_TRUE(receives(member, other, tag, payload));
        }
      }
    });
  });
}

// Another thread asks about a wait only while it sleeps.
class Sleepy final : public Awaited {
 public:
  std::string describe() const override { return "a flag"; }
  bool may_be_over() const override {
    was_seen_asleep = true;
    return flag;
  }

  bool flag = false;
  mutable bool was_seen_asleep = false;
};

TEST_P(EveryTransport, ASleepingThreadLetsOthersInAndIsAskedWhetherToWake) {
  run(1, [](Member& member) {
    Sleepy awaited;
    on_threads(member, 2, [&](int index) {
      if (index == 0) {
        const LaneGuard guard(member.lane());
        EXPECT_TRUE(succeeds(member.lane().wait_until(awaited, [&] { return awaited.flag; })));
        return;
      }
      for (bool is_set = false; !is_set; std::this_thread::yield()) {
        const LaneGuard guard(member.lane());
        is_set = awaited.flag = awaited.was_seen_asleep;
      }
    });
  });
}

TEST_P(EveryTransport, TheServiceThreadReceivesWhileTheProgramMakesNoCall) {
  std::promise<void> sent;
  run(2, [&](Member& member) {
    const std::string payload = pattern(kLargeBytes, 1);
    if (member.rank() == 1) {
      member.meet();
      EXPECT_TRUE(succeeds(send(member, 0, 0, payload, SendMode::kSynchronous)));
      sent.set_value();
      return;
    }
    const std::string buffer(kLargeBytes, '\0');
    ReceiveRequest request;
    member.lane().need_service_thread();
    member.meet();
    member.messenger().receive(member.world(), 1, 0, buffer_of(buffer), request);
    EXPECT_TRUE(member.lane().may_run_program_code());
    {
      const LaneLock::Pause pause(member.lane().lock());
      sent.get_future().wait();
    }
    EXPECT_TRUE(succeeds(member.lane().wait(request)));
    EXPECT_TRUE(buffer == payload);
  });
}

TEST_P(EveryTransport, AProgramOfOneThreadTakesNoLock) {
  run(2, [](Member& member) {
    const int other = 1 - member.rank();
    EXPECT_TRUE(succeeds(send(member, other, 0, "hello")));
    EXPECT_TRUE(receives(member, other, 0, "hello"));
    member.lane().forbid_service_thread();
    member.lane().need_service_thread();
    EXPECT_FALSE(member.lane().lock().is_enabled());
  });
}

// The first thread takes it often enough to become the favourite, again and again.
TEST(LaneLock, KeepsOthersOutWhileItsFavouriteComesAndGoes) {
  constexpr int kInterruptions = 40;
  LaneLock lock;
  lock.enable();
  std::uint64_t entries = 0;
  std::atomic<std::uint64_t> own_entries = 0;
  const auto enter_once = [&] {
    lock.acquire();
    const std::uint64_t before = entries;
    relax_cpu();
    entries = before + 1;
    if (lock.leave()) {
      lock.give_up();
    }
  };
  std::atomic<bool> is_over = false;
  std::thread other([&] {
    for (int count = 0; count < kInterruptions; ++count) {
      for (const std::uint64_t start = own_entries; own_entries < start + 6000;) {
        std::this_thread::yield();
      }
      enter_once();
    }
    is_over = true;
  });
  while (!is_over) {
    enter_once();
    own_entries.store(own_entries.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  other.join();
  EXPECT_EQ(entries, own_entries + kInterruptions);
}

}  // namespace
}  // namespace weft::test
