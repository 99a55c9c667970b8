// When accesses take effect: signals, fences, locks and epochs.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <numeric>
#include <thread>

#include "tests/api/windows.h"

namespace weft::test {
namespace {

class ThreadedWindows : public ThreadedWorld, public testing::WithParamInterface<Memory> {};
INSTANTIATE_TEST_SUITE_P(, ThreadedWindows, testing::ValuesIn(kMemories));

// ---- Signals and order

TEST_P(EveryMemory, DataIsThereBeforeItsSignal) {
  constexpr Signal kFilled{0};
  constexpr Signal kRead{1};
  const Arena arena(team, GetParam(), kLargeCount * sizeof(Word), {.signal_count = 2});
  const Window<Word> window = arena.window<Word>();
  for (Word step = 1; step <= 9; ++step) {
    const std::vector<Word> values(step % 3 == 0 ? 1 : kLargeCount, step);
    if (step % 3 == 1) {
      window.put(arena.at<Word>(next), values);
      window.fence();
      window.put(arena.at<Word>(next), std::span<Word>(), {.signal = kFilled.set(step)});
    } else {
      window.put(arena.at<Word>(next), values, {.signal = kFilled.set(step)});
    }
    window.wait_until_equal(kFilled, step);
    EXPECT_EQ(std::memcmp(values.data(), arena.local().data(), values.size() * sizeof(Word)), 0) << step;
    window.put(arena.at<Word>(previous), std::span<Word>(), {.signal = kRead.add(2)});
    EXPECT_EQ(window.wait_at_least(kRead, 2 * step), 2 * step);
  }
}

TEST_P(EveryMemory, ATargetCountsThePutsOfAllRanks) {
  constexpr Signal kLanded{0};
  const Arena arena(team, GetParam(), size * sizeof(Word), {.signal_count = 1});
  const Window<Word> window = arena.window<Word>();
  const std::array<Word, 1> mine = {rank + 1};
  for (int target = 0; target < size; ++target) {
    window.put(arena.at<Word>(Rank{target}, rank), mine, {.signal = kLanded.count()});
  }
  window.wait_at_least(kLanded, size);
  EXPECT_EQ(window.read(kLanded), size);
  EXPECT_EQ(std::accumulate(arena.local<Word>().begin(), arena.local<Word>().end(), Word{0}),
            size * (size + 1) / 2);
}

TEST_P(EveryMemory, OperationsCompleteWhileTheTargetMakesNoCall) {
  const Arena arena(team, GetParam(), 2 * sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  // The target learns of the end from the file system, so that it needs no call of Weft's.
  const auto process = Window<Word>::allocate(team, 1);
  process.local()[0] = getpid();
  process.collective_fence();
  const std::filesystem::path flag =
      std::filesystem::temp_directory_path() /
      ("weft-done-" + std::to_string(process.fetch_and_op({kFirst, 0}, 0, Op::kNoOp)));
  process.free();
  if (rank == size - 1) {
    window.lock(kFirst);
    window.put(arena.at<Word>(kFirst), std::array<Word, 1>{40});
    window.flush(kFirst);
    EXPECT_EQ(window.fetch_and_op(arena.at<Word>(kFirst), 2, Op::kSum), 40);
    window.unlock(kFirst);
    std::filesystem::create_directory(flag);
  }
  while (rank == 0 && !std::filesystem::remove(flag)) {
    std::this_thread::yield();
  }
  window.collective_fence();
  EXPECT_EQ(arena.local<Word>()[0], rank == 0 ? 42 : 0);
}

// ---- Epochs

TEST_P(EveryMemory, ExclusiveLocksExcludeWritersReadersAndLockAll) {
  constexpr Word kRounds = 12;
  const Arena arena(team, GetParam(), 2 * sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  const Rank owner{size - 1};
  const auto read = [&] {
    std::array<Word, 2> pair{};
    window.get(arena.at<Word>(owner), pair);
    EXPECT_EQ(pair[0], pair[1]);
    return pair[0];
  };
  for (Word round = 0; round < kRounds; ++round) {
    window.lock(owner);
    const std::array<Word, 1> raised = {read() + 1};
    window.put(arena.at<Word>(owner, 0), raised);
    window.flush(owner);
    std::this_thread::yield();
    window.put(arena.at<Word>(owner, 1), raised);
    window.unlock(owner);
    window.lock(owner, LockMode::kShared);
    read();
    window.unlock(owner);
    window.lock_all();
    read();
    window.unlock_all();
  }
  team.barrier();
  EXPECT_EQ(read(), kRounds * size);
}

TEST_P(EveryMemory, SharedLocksAndLocksOnDifferentRanksAreHeldTogether) {
  const Arena arena(team, GetParam(), 0);
  const Window<std::byte> window = arena.window();
  rank % 2 == 0 ? window.lock_all() : window.lock(kFirst, LockMode::kShared);
  team.barrier();
  rank % 2 == 0 ? window.unlock_all() : window.unlock(kFirst);
  team.barrier();
  window.lock(next);
  team.barrier();
  EXPECT_NO_THROW(window.unlock(next));
}

TEST_P(EveryMemory, AStartedEpochReachesOnlyATargetThatHasPosted) {
  const Arena arena(team, GetParam(), sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  for (Word round = 0; round < 20; ++round) {
    arena.local<Word>()[0] = round;
    window.post(std::array{previous});
    window.start(std::array{next});
    window.accumulate(arena.at<Word>(next), std::array<Word, 1>{100 + rank}, Op::kSum);
    window.complete();
    if (round % 2 == 0) {
      window.wait();
    }
    while (round % 2 == 1 && !window.test()) {
    }
    EXPECT_EQ(arena.local<Word>()[0], round + 100 + previous.value);
  }
}

TEST_P(ThreadedWindows, ThreadsUpdateFlushAndSignalAtOnce) {
  constexpr int kThreads = 3;
  constexpr Word kRounds = 60;
  const Arena arena(team, GetParam(), (1 + kThreads) * sizeof(Word), {.signal_count = kThreads});
  const Window<Word> window = arena.window<Word>();
  on_threads(kThreads, [&](int thread) {
    const Signal signal{static_cast<std::uint32_t>(thread)};
    for (Word round = 1; round <= kRounds; ++round) {
      window.accumulate(arena.at<Word>(next), std::array<Word, 1>{1}, Op::kSum);
      window.put(arena.at<Word>(next, 1 + thread), std::array{round}, {.signal = signal.count()});
      thread == 0 ? window.quiet() : window.flush(next);
      std::array<Word, 1> back{};
      window.get(arena.at<Word>(next, 1 + thread), back);
      EXPECT_EQ(back[0], round);
      window.wait_at_least(signal, round);
    }
  });
  window.collective_fence();
  EXPECT_EQ(arena.local<Word>()[0], kThreads * kRounds);
}

}  // namespace
}  // namespace weft::test
