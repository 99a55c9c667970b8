#include "host/rma/window.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <mutex>
#include <numeric>
#include <thread>

#include "host/layout/builders.h"
#include "host/observe/recorder.h"
#include "host/rma/atomics.h"
#include "host/rma/epochs.h"
#include "tests/host/transport/party.h"

namespace weft::test {
namespace {

using rma::LockMode;
using rma::Window;
using Kind = rma::WindowOptions::Kind;

constexpr rma::Update kSum{.reduction = {ElementType::kInt64, Operator::kSum}};

rma::WindowOptions registering(const std::string& memory) {
  return {.kind = Kind::kRegistered, .memory = buffer_of(memory), .signal_count = 1};
}

LayoutPtr every_nth_byte(std::size_t count, std::int64_t stride) {
  return *vector_layout(**bytes_layout(1), count, 1, stride);
}

TEST_P(EveryTransport, AnAccessTakesTheBestPathThatItsTargetAndShapeAllow) {
  run(3, [](Member& member) {
    constexpr std::size_t kRunBytes = 4 * kKiB;
    Party party(member);
    const auto window = party.make({.size_bytes = 4 * kRunBytes});
    const int next = (member.rank() + 1) % 3;
    const std::string sent = pattern(2 * kRunBytes, 1);
    const std::string fetched(sent.size(), '\0');
    const LayoutPtr long_runs = *vector_layout(**bytes_layout(kRunBytes), 2, 1, 2 * kRunBytes);
    EXPECT_TRUE(succeeds(window->put(buffer_of(sent), {next, 0, every_nth_byte(sent.size(), 2).get()})));
    EXPECT_TRUE(succeeds(window->put(buffer_of(sent), {next})));  // which fetches a key
    EXPECT_TRUE(succeeds(window->flush(next)));

    const weft::Recorder& recorder = member.lane().observer().turn_on();
    EXPECT_TRUE(succeeds(window->put(buffer_of(sent), {next, 0, long_runs.get()})));
    window->order();
    EXPECT_TRUE(succeeds(window->get(buffer_of(fetched), {next, 0, long_runs.get()})));
    EXPECT_TRUE(succeeds(window->flush_local(next)));
    EXPECT_TRUE(fetched == sent);
    EXPECT_TRUE(succeeds(window->put(buffer_of(sent), {next, 0, every_nth_byte(3, 2).get()})));
    EXPECT_TRUE(succeeds(window->free()));

    const auto count = [&](Protocol protocol) {
      return recorder.tallies()[index_of(member.peer(next))][static_cast<std::size_t>(protocol)].operations;
    };
    const bool is_mapped = member.neighbourhood() != nullptr && member.lane().is_neighbour(member.peer(next));
    EXPECT_EQ(count(Protocol::kPutMapped), is_mapped ? 2 : 0);
    EXPECT_EQ(count(Protocol::kGetMapped), is_mapped ? 1 : 0);
    if (GetParam().options.network == Network::kNodesOverTest && !is_mapped) {
      EXPECT_EQ(count(Protocol::kPutNetwork), 1);
      EXPECT_EQ(count(Protocol::kGetNetwork), 1);
      EXPECT_EQ(count(Protocol::kPutMessage), 1);
    }
  });
}

TEST_P(EveryTransport, ALayoutTravelsOnceUntilOthersPushItOut) {
  run(2, [](Member& member) {
    Party party(member);
    std::string memory(256, '.');
    const auto window = party.make(registering(memory));
    const auto put_and_count = [&](std::int64_t first_stride, std::int64_t last_stride) {
      for (std::int64_t stride = first_stride; stride <= last_stride; ++stride) {
        const std::string text = concat("a", static_cast<char>('A' + stride), "z");
        EXPECT_TRUE(
            succeeds(window->put(buffer_of(text), {1 - member.rank(), 0, every_nth_byte(3, stride).get()})));
        EXPECT_TRUE(succeeds(window->fence()));
        EXPECT_EQ(memory[stride], text[1]);
        EXPECT_TRUE(succeeds(window->fence()));
      }
      const std::uint64_t received = party.service().layouts_received();
      member.meet();
      return received;
    };
    EXPECT_EQ(put_and_count(2, 3), 2);
    EXPECT_EQ(put_and_count(2, 3), 2);
    EXPECT_EQ(put_and_count(4, 3 + kLayoutSlots), 2 + kLayoutSlots);
    EXPECT_EQ(put_and_count(2, 2), 3 + kLayoutSlots);
    EXPECT_TRUE(succeeds(window->free()));
  });
}

TEST_P(EveryTransport, ATargetRefusesAnInvalidLayoutAndBytesThatTheOriginLetThrough) {
  run(2, [](Member& member) {
    Party party(member);
    const std::string memory(8, '.');
    const auto window = party.make(registering(memory));
    const int other = 1 - member.rank();
    const auto send_put = [&](std::int64_t offset, std::uint32_t slot) {
      const rma::AccessHeader header{
          .window = window->id(), .offset_bytes = offset, .size_bytes = 2, .length = 2, .layout_slot = slot};
      member.lane().post(member.peer(other), {rma::kAccessHandler, bytes_of(header), bytes_of_text("xx")});
      EXPECT_TRUE(succeeds(window->put({}, {other}, nullptr, {rma::Notice::Kind::kAdd})));
      return window->flush(other);
    };
    EXPECT_TRUE(fails_with(send_put(7, rma::kNoLayout), Code::kOutOfRange, "bytes 7..8 lie outside"));
    const rma::LayoutHeader layout{1, 1};
    member.lane().post(member.peer(other),
                       {rma::kLayoutHandler, bytes_of(layout), bytes_of_text("no layout")});
    EXPECT_TRUE(fails_with(send_put(0, 1), Code::kInvalidArgument, "slot 1 holds no layout"));
    EXPECT_TRUE(succeeds(window->free()));
    EXPECT_EQ(memory, "........");
  });
}

// On the test network, puts land late and in any order.
TEST_P(EveryTransport, OrderNoticesAndUnlocksComeAfterThePutsBeforeThem) {
  run(3, [](Member& member) {
    Party party(member);
    std::string memory(kLargeBytes, '\0');
    const auto window = party.make(registering(memory));
    const int next = (member.rank() + 1) % 3;
    for (std::uint64_t round = 1; round <= 4; ++round) {
      const std::string stale = pattern(kLargeBytes, 0);
      const std::string fresh = pattern(kLargeBytes, round);
      const rma::Notice notice{rma::Notice::Kind::kSet, 0, round};
      EXPECT_TRUE(succeeds(window->put(buffer_of(stale), {next})));
      window->order();
      EXPECT_TRUE(succeeds(window->accumulate(buffer_of(stale).slice(0, 8), {next}, kSum)));
      window->order();
      EXPECT_TRUE(succeeds(window->put(buffer_of(fresh), {next}, nullptr, notice)));
      EXPECT_TRUE(
          succeeds(window->wait_for_signal(0, [&](std::uint64_t seen) { return seen == round; }).status()));
      EXPECT_TRUE(memory == fresh);
      EXPECT_TRUE(succeeds(window->fence()));
    }
    memory[0] = 0;
    member.meet();
    for (int round = 0; round < 10; ++round) {
      char count = 0;
      EXPECT_TRUE(succeeds(window->lock(2, LockMode::kExclusive)));
      EXPECT_TRUE(succeeds(window->get(Buffer::host(&count, 1), {2})));
      EXPECT_TRUE(succeeds(window->flush_local(2)));
      ++count;
      EXPECT_TRUE(succeeds(window->put(Buffer::host(&count, 1), {2})));
      EXPECT_TRUE(succeeds(window->unlock(2)));
    }
    EXPECT_TRUE(succeeds(window->free()));
    EXPECT_EQ(memory[0], member.rank() == 2 ? 30 : 0);
  });
}

TEST_P(EveryTransport, PairsWithoutPaddingAndUnalignedElementsAreUpdated) {
  run(2, [](Member& member) {
    struct [[gnu::packed]] Pair {
      std::int16_t value;
      int index;
    };
    constexpr std::size_t kCount = 6000;
    Party party(member);
    const auto window = party.make({.size_bytes = 1 + kCount * sizeof(Pair)});
    const std::vector<Pair> mine(kCount, {5, 9 - member.rank()});
    const rma::Update update{.reduction = {ElementType::kInt16AndIndex, Operator::kMaxLocation},
                             .skips_padding = true};
    EXPECT_TRUE(succeeds(window->accumulate(Buffer::host(std::as_bytes(std::span(mine))), {0, 1}, update)));
    EXPECT_TRUE(succeeds(window->fence()));
    const std::vector<Pair> expected(kCount, member.rank() == 0 ? Pair{5, 8} : Pair{});
    EXPECT_EQ(std::memcmp(window->local().data + 1, expected.data(), kCount * sizeof(Pair)), 0);
    EXPECT_TRUE(succeeds(window->free()));
  });
}

TEST_P(EveryTransport, AnAccumulateOfSeveralPortionsFetchesAndUpdatesEachElementOnce) {
  run(2, [](Member& member) {
    std::vector<std::uint64_t> operands(rma::kMostPortionBytes / sizeof(std::uint64_t) + 3);
    std::iota(operands.begin(), operands.end(), 1);
    std::vector<std::uint64_t> previous(operands.size());
    const Buffer source = Buffer::host(std::as_bytes(std::span(operands)));
    const rma::Update sum{.reduction = {ElementType::kUint64, Operator::kSum}};
    const rma::Place place{1 - member.rank(), 0};
    Party party(member);
    const auto window = party.make({.size_bytes = source.size});
    EXPECT_TRUE(succeeds(window->accumulate(source, place, sum)));
    EXPECT_TRUE(succeeds(
        window->get_accumulate(source, Buffer::host(std::as_bytes(std::span(previous))), place, sum)));
    EXPECT_TRUE(succeeds(window->fence()));
    EXPECT_TRUE(previous == operands);
    std::ranges::transform(operands, previous, previous.begin(), std::plus<>());
    EXPECT_EQ(std::memcmp(window->local().data, previous.data(), source.size), 0);
    EXPECT_TRUE(succeeds(window->free()));
  });
}

TEST_P(EveryTransport, ADestroyedWindowGivesUpItsLocksRefusesAccessesAndIsFreedInTheEnd) {
  for (const Kind kind : {Kind::kRegistered, Kind::kAllocated}) {
    run(2, [&](Member& member) {
      Party party(member);
      const std::string memory(8, '.');
      const std::string word = "12345678";
      auto window = party.make({.kind = kind, .memory = buffer_of(memory), .size_bytes = 8});
      if (member.rank() == 0) {
        EXPECT_TRUE(succeeds(window->put(buffer_of(memory), {1})));  // which fetches a key
      } else {
        EXPECT_TRUE(succeeds(window->lock(0, LockMode::kExclusive)));
      }
      EXPECT_TRUE(succeeds(window->flush_all()));
      member.meet();
      if (member.rank() == 1) {
        window.reset();
        member.progress_until([&] { return party.service().window_count() == 0; });
      }
      member.meet();
      if (member.rank() == 0) {
        const Status started = window->put(buffer_of(word), {1});
        EXPECT_TRUE(fails_with(started.ok() ? window->flush(1) : started, Code::kMisuse,
                               "put to rank 1: it has finalized, or destroyed"));
        EXPECT_TRUE(fails_with(window->lock(1, LockMode::kShared), Code::kMisuse, "destroyed its part"));
        EXPECT_TRUE(succeeds(window->lock(0, LockMode::kExclusive)));
      }
      member.meet();
      EXPECT_EQ(memory, "........");
    });
  }
}

// Rank 1 waits for a neighbour where nodes have two ranks, and rank 2 by message.
TEST_P(EveryTransport, ADeathEndsTheWaitsThatDependOnItAndNoOthers) {
  for (const Kind kind : {Kind::kRegistered, Kind::kAllocated}) {
    std::atomic<int> survivors_done = 0;
    run(4, [&](Member& member) {
      constexpr int kVictim = 3;
      Party party(member);
      std::int64_t word = 0;
      const rma::WindowOptions options{
          .kind = kind, .memory = Buffer::host(&word, 8), .size_bytes = 8, .signal_count = 1};
      if (member.rank() == kVictim) {
        EXPECT_TRUE(succeeds(
            rma::Epochs(party.make_bare(options), false).lock(0, LockMode::kExclusive, rma::Check::kYes)));
        member.meet();
        party.die();
        return;
      }
      const auto window = party.make(options);
      member.meet();
      const auto sees_death = [](const Status& status) {
        return fails_with(status, Code::kPeerDied, "rank 3 has died");
      };
      std::int64_t previous = 0;
      Status fetched;
      for (const std::int64_t one = 1; fetched.ok();) {
        fetched = window->fetch_and_op(&one, &previous, {kVictim}, kSum);
        fetched = fetched.ok() ? window->flush(kVictim) : fetched;
      }
      EXPECT_TRUE(sees_death(fetched));
      EXPECT_TRUE(sees_death(window->lock(0, LockMode::kShared)));
      EXPECT_TRUE(sees_death(window->lock_all()));
      EXPECT_TRUE(sees_death(window->start(std::array{kVictim})));
      EXPECT_TRUE(succeeds(window->post(std::array{kVictim})));
      EXPECT_TRUE(sees_death(window->wait()));
      EXPECT_TRUE(
          sees_death(window->wait_for_signal(0, [](std::uint64_t seen) { return seen != 0; }).status()));
      EXPECT_TRUE(succeeds(window->lock(1, LockMode::kExclusive)));
      EXPECT_TRUE(succeeds(window->unlock(1)));
      EXPECT_TRUE(sees_death(window->fence()));
      ++survivors_done;
      member.progress_until([&] { return survivors_done == 3; });
    });
  }
}

TEST_P(EveryTransport, ARankThatFinalizesEndsTheWaitsForIt) {
  run(2, [](Member& member) {
    Party party(member);
    const auto window = party.make({.signal_count = 1});
    if (member.rank() == 0) {
      const auto never = [](std::uint64_t /*seen*/) { return false; };
      EXPECT_TRUE(fails_with(window->wait_for_signal(0, never).status(), Code::kPeerFinalized,
                             "signal 0 is still 0"));
      EXPECT_TRUE(fails_with(window->put({}, {1}), Code::kPeerFinalized));
      EXPECT_TRUE(fails_with(window->lock(1, LockMode::kShared), Code::kPeerFinalized));
      EXPECT_TRUE(fails_with(window->start(std::array{1}), Code::kPeerFinalized));
      EXPECT_TRUE(fails_with(window->free(), Code::kPeerFinalized));
    } else {
      party.service().close();
    }
  });
}

TEST_P(EveryTransport, AGoodbyeComesAfterThePutsThatNobodyWaitedFor) {
  const std::string sent = pattern(8 * kLargeBytes, 1);
  run(2, [&](Member& member) {
    const std::string memory(sent.size(), '\0');
    Party party(member);
    const auto window = party.make(registering(memory));
    if (member.rank() == 1) {
      EXPECT_TRUE(succeeds(window->put(buffer_of(sent), {0}, nullptr, {rma::Notice::Kind::kAdd, 0, 1})));
      party.service().close();
    } else {
      member.progress_until([&] { return member.lane().saw_departure(); });
      EXPECT_TRUE(memory == sent);
    }
  });
}

TEST_P(EveryTransport, ADestroyedWindowHoldsTheGateUntilItsPutsHaveLanded) {
  const std::string sent = pattern(kLargeBytes, 1);
  run(2, [&](Member& member) {
    const std::string memory(sent.size(), '\0');
    Party party(member);
    auto window = party.make(registering(memory));
    if (member.rank() == 0) {
      const auto is_gate_free = [gate = &party.service().find(window->id())->own().control->gate] {
        rma::Claim claim{.role = rma::Role::kWriter, .passes_queue = true};
        return gate->poll(claim) == rma::FairLock::Outcome::kGranted;
      };
      const std::shared_ptr<void> pin = party.service().pin(window->id());
      EXPECT_TRUE(succeeds(window->lock_all()));
      EXPECT_TRUE(succeeds(window->put(buffer_of(sent), {1})));
      window.reset();
      EXPECT_FALSE(is_gate_free());
      member.progress_until(is_gate_free);
    }
    member.meet();
    EXPECT_TRUE(member.rank() == 0 || memory == sent);
  });
}

TEST(FairLock, LetsNeitherReadersNorWritersPassThoseWhoWait) {
  using Outcome = rma::FairLock::Outcome;
  rma::FairLock lock;
  std::array<rma::Claim, 5> claims = {{{0, rma::Role::kReader},
                                       {1, rma::Role::kAlone},
                                       {2, rma::Role::kReader},
                                       {3, rma::Role::kReader},
                                       {4, rma::Role::kAlone}}};
  std::string granted;
  const auto poll = [&](std::initializer_list<int> ranks) {
    for (const int rank : ranks) {
      granted += lock.poll(claims[rank]) == Outcome::kGranted ? concat(rank) : "";
    }
    return std::exchange(granted, "");
  };
  EXPECT_EQ(poll({0, 1, 2, 3, 4}), "0");
  EXPECT_TRUE(lock.release(0));
  EXPECT_EQ(poll({4, 3, 2, 1}), "1");
  EXPECT_TRUE(lock.release(1));
  EXPECT_EQ(poll({4, 2, 3}), "23");
  EXPECT_TRUE(lock.has_waiters());
  lock.note_loss(1);
  EXPECT_EQ(lock.poll(claims[4]), Outcome::kWaiting);
  lock.note_loss(3);
  EXPECT_EQ(lock.poll(claims[4]), Outcome::kHopeless);
  EXPECT_FALSE(lock.has_waiters());
}

TEST(FairLock, TellsOfAWaiterThatPassesTheQueue) {
  rma::FairLock lock;
  rma::Claim reader{0, rma::Role::kReader};
  rma::Claim writer{1, rma::Role::kWriter, true};
  EXPECT_EQ(lock.poll(reader), rma::FairLock::Outcome::kGranted);
  EXPECT_EQ(lock.poll(writer), rma::FairLock::Outcome::kWaiting);
  EXPECT_TRUE(lock.release(0));
  EXPECT_EQ(lock.poll(writer), rma::FairLock::Outcome::kGranted);
  EXPECT_FALSE(lock.release(1));
}

// A sleeper that is woken and then killed leaves the futex with no sign of the others.
TEST(RobustMutex, IsTakenByASleeperThatNobodyWakes) {
  constexpr unsigned kHasSleepers = 0x80000000;
  rma::RobustMutex mutex;
  const std::atomic_ref futex(*reinterpret_cast<unsigned*>(&mutex));
  bool has_been_taken = false;
  mutex.lock();
  std::thread sleeper([&] {
    const std::lock_guard lock(mutex);
    has_been_taken = true;
  });
  while ((futex.load() & kHasSleepers) == 0) {
    std::this_thread::yield();
  }
  futex.fetch_and(~kHasSleepers);
  mutex.unlock();
  sleeper.join();
  EXPECT_TRUE(has_been_taken);
}

TEST(RobustMutex, OutlivesAHolderThatIsKilled) {
  void* memory =
      mmap(nullptr, sizeof(rma::RobustMutex), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  auto* mutex = new (memory) rma::RobustMutex();
  const pid_t child = fork();
  if (child == 0) {
    mutex->lock();
    raise(SIGKILL);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
  for (int turn = 0; turn < 2; ++turn) {
    mutex->lock();
    mutex->unlock();
  }
  munmap(memory, sizeof(rma::RobustMutex));
}

}  // namespace
}  // namespace weft::test
