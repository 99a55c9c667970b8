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
    const Placed values = to_send(std::vector<Word>(step % 3 == 0 ? 1 : kLargeCount, step));
    if (step % 3 == 1) {
      window.put(arena.at<Word>(next), values);
      window.fence();
      window.put(arena.at<Word>(next), std::span<Word>(), {.signal = kFilled.set(step)});
    } else {
      window.put(arena.at<Word>(next), values, {.signal = kFilled.set(step)});
    }
    window.wait_until_equal(kFilled, step);
    EXPECT_TRUE(arena.read<Word>(0, values.size()) == values.read()) << step;
    window.put(arena.at<Word>(previous), std::span<Word>(), {.signal = kRead.add(2)});
    EXPECT_EQ(window.wait_at_least(kRead, 2 * step), 2 * step);
  }
}

TEST_P(EveryMemory, ATargetCountsThePutsOfAllRanks) {
  constexpr Signal kLanded{0};
  const Arena arena(team, GetParam(), size * sizeof(Word), {.signal_count = 1});
  const Window<Word> window = arena.window<Word>();
  const Placed mine = to_send<Word>({rank + 1});
  for (int target = 0; target < size; ++target) {
    window.put(arena.at<Word>(Rank{target}, rank), mine, {.signal = kLanded.count()});
  }
  window.wait_at_least(kLanded, size);
  EXPECT_EQ(window.read(kLanded), size);
  const std::vector<Word> landed = arena.read<Word>();
  EXPECT_EQ(std::accumulate(landed.begin(), landed.end(), Word{0}), size * (size + 1) / 2);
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
    window.put(arena.at<Word>(kFirst), to_send<Word>({40}));
    window.flush(kFirst);
    EXPECT_EQ(window.fetch_and_op(arena.at<Word>(kFirst), 2, Op::kSum), 40);
    window.unlock(kFirst);
    std::filesystem::create_directory(flag);
  }
  while (rank == 0 && !std::filesystem::remove(flag)) {
    std::this_thread::yield();
  }
  window.collective_fence();
  EXPECT_EQ(arena.first_word(), rank == 0 ? 42 : 0);
}

// ---- Epochs

TEST_P(EveryMemory, ExclusiveLocksExcludeWritersReadersAndLockAll) {
  const Word rounds = any_rank_uses_a_gpu() ? 3 : 12;
  const Arena arena(team, GetParam(), 2 * sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  const Rank owner{size - 1};
  const Placed pair = to_send<Word>({0, 0});
  const auto read = [&] {
    window.get(arena.at<Word>(owner), pair);
    EXPECT_EQ(pair.at(0), pair.at(1));
    return pair.at(0);
  };
  for (Word round = 0; round < rounds; ++round) {
    window.lock(owner);
    const Placed raised = to_send<Word>({read() + 1});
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
  EXPECT_EQ(read(), rounds * size);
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
  for (Word round = 0; round < repeats(20); ++round) {
    arena.set_first_word(round);
    window.post(std::array{previous});
    window.start(std::array{next});
    window.accumulate(arena.at<Word>(next), to_send<Word>({100 + rank}), Op::kSum);
    window.complete();
    if (round % 2 == 0) {
      window.wait();
    }
    while (round % 2 == 1 && !window.test()) {
    }
    EXPECT_EQ(arena.first_word(), round + 100 + previous.value);
  }
}

TEST_P(ThreadedWindows, ThreadsUpdateFlushAndSignalAtOnce) {
  constexpr int kThreads = 3;
  const Word rounds = repeats(60);
  const Arena arena(team, GetParam(), (1 + kThreads) * sizeof(Word), {.signal_count = kThreads});
  const Window<Word> window = arena.window<Word>();
  on_threads(kThreads, [&](int thread) {
    const Signal signal{static_cast<std::uint32_t>(thread)};
    const Placed word = to_send<Word>({0});
    for (Word round = 1; round <= rounds; ++round) {
      word.write({round});
      window.accumulate(arena.at<Word>(next), std::array<Word, 1>{1}, Op::kSum);
      window.put(arena.at<Word>(next, 1 + thread), word, {.signal = signal.count()});
      thread == 0 ? window.quiet() : window.flush(next);
      word.write({0});
      window.get(arena.at<Word>(next, 1 + thread), word);
      EXPECT_EQ(word.at(0), round);
      window.wait_at_least(signal, round);
    }
  });
  window.collective_fence();
  EXPECT_EQ(arena.first_word(), kThreads * rounds);
}

}  // namespace
}  // namespace weft::test
