#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <complex>
#include <filesystem>
#include <numeric>
#include <random>
#include <thread>

#include "tests/api/windows.h"

namespace weft::test {
namespace {

using Kind = Error::Kind;
using Bytes = std::vector<std::byte>;
using Word = std::int64_t;

constexpr Rank kFirst{0};
constexpr std::size_t kLargeCount = 40'000;  // of words: many messages on every transport

class Windows : public World {};
class EveryMemory : public World, public testing::WithParamInterface<Memory> {};
class ThreadedWindows : public ThreadedWorld, public testing::WithParamInterface<Memory> {};

const auto kMemories = testing::Values(Memory::kAllocated, Memory::kRegistered, Memory::kAttached);
INSTANTIATE_TEST_SUITE_P(, EveryMemory, kMemories);
INSTANTIATE_TEST_SUITE_P(, ThreadedWindows, kMemories);

// ---- Seeded operations against a plain reference

// A layout, and the offset of each of its bytes in packed order.
struct Shape {
  Layout layout;
  std::vector<std::size_t> offsets;
};

// Disjoint blocks below 3 * size_bytes + 64, equal and in order or else unequal and shuffled.
Shape random_shape(std::mt19937_64& random, std::size_t size_bytes) {
  const std::size_t most_block_bytes = std::array<std::size_t, 4>{7, 64, 9000, size_bytes}[random() % 4];
  const bool is_regular = random() % 2 == 0;
  std::vector<Layout::Block> blocks;
  for (std::size_t offset = random() % 64, left = size_bytes; left != 0;) {
    const std::size_t length =
        std::min(left, is_regular ? most_block_bytes : 1 + random() % most_block_bytes);
    blocks.push_back({static_cast<std::ptrdiff_t>(offset), length});
    offset += length + (is_regular ? length : random() % (length + 1));
    left -= length;
  }
  if (!is_regular) {
    std::shuffle(blocks.begin(), blocks.end(), random);
  }
  Shape shape{Layout::indexed(blocks), {}};
  for (const Layout::Block& block : blocks) {
    shape.offsets.resize(shape.offsets.size() + block.size_bytes);
    std::iota(shape.offsets.end() - static_cast<std::ptrdiff_t>(block.size_bytes), shape.offsets.end(),
              block.offset_bytes);
  }
  return shape;
}

void copy_shape(Bytes& to, const Shape& to_shape, const Bytes& from, const Shape& from_shape) {
  for (std::size_t index = 0; index < from_shape.offsets.size(); ++index) {
    to[to_shape.offsets[index]] = from[from_shape.offsets[index]];
  }
}

// Sums little-endian 32-bit numbers, whose bytes may lie anywhere.
void add_shape(Bytes& to, const Shape& to_shape, const Bytes& from, const Shape& from_shape) {
  unsigned carry = 0;
  for (std::size_t index = 0; index < from_shape.offsets.size(); ++index) {
    std::byte& sum = to[to_shape.offsets[index]];
    carry = (index % 4 == 0 ? 0 : carry >> 8) + std::to_integer<unsigned>(sum) +
            std::to_integer<unsigned>(from[from_shape.offsets[index]]);
    sum = static_cast<std::byte>(carry & 0xff);
  }
}

std::span<std::uint32_t> numbers_in(Bytes& bytes) {
  return {reinterpret_cast<std::uint32_t*>(bytes.data()), bytes.size() / sizeof(std::uint32_t)};
}

TEST_P(EveryMemory, OperationsWithAnyLayoutsMatchAPlainReference) {
  using Number = std::uint32_t;
  constexpr std::array<std::size_t, 5> kSizes = {4, 44, 1000, 12'292, 70'000};
  constexpr std::size_t kRegionBytes = 3 * kSizes.back() + 64;

  const Arena arena(team, GetParam(), kRegionBytes);
  const Window<Number> window = arena.window<Number>();
  const std::uint64_t seed = 1000 * static_cast<std::uint64_t>(GetParam()) + rank;
  std::mt19937_64 random(seed);
  Bytes source(kRegionBytes);
  std::generate_n(numbers_in(source).begin(), kRegionBytes / sizeof(Number), std::ref(random));
  Bytes reference(kRegionBytes);
  for (std::size_t step = 0; step < 4 * kSizes.size(); ++step) {
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", step " << step);
    const Shape there = random_shape(random, kSizes[step % kSizes.size()]);
    const Shape here = random_shape(random, there.offsets.size());
    const Target target{next, arena.offset<Number>(next), there.layout};
    Bytes fetched(kRegionBytes);
    Bytes expected(kRegionBytes);
    if (step % 2 == 1) {
      copy_shape(expected, here, reference, there);
    }
    if (step % 4 == 0) {
      window.put(target, {numbers_in(source), here.layout});
      copy_shape(reference, there, source, here);
    } else if (step % 4 == 1) {
      window.get(target, {numbers_in(fetched), here.layout});
    } else if (step % 4 == 2) {
      window.accumulate(target, {numbers_in(source), here.layout}, Op::kSum);
    } else {
      window.get_accumulate(target, {numbers_in(source), here.layout}, {numbers_in(fetched), here.layout},
                            Op::kSum);
    }
    if (step % 4 >= 2) {
      add_shape(reference, there, source, here);
    }
    EXPECT_EQ(std::memcmp(fetched.data(), expected.data(), kRegionBytes), 0);
    window.fence();
    window.get(arena.at<Number>(next), numbers_in(fetched));
    EXPECT_EQ(std::memcmp(fetched.data(), reference.data(), kRegionBytes), 0);
  }
}

TEST_P(EveryMemory, ALayoutRepeatsAndMayRunBackwardsOrNameAnElementTwice) {
  const Arena arena(team, GetParam(), 8 * sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  const std::array<Word, 3> values = {1, 2, 3};
  Event event;
  // The layouts are gone before the operations are.
  window.put({next, arena.offset<Word>(next, 4), Layout::of<Word>().with_extent(-16)}, values,
             {.event = &event});
  window.accumulate({next, arena.offset<Word>(next), Layout::indexed({{56, 8}, {8, 8}, {56, 8}})}, values,
                    Op::kSum, &event);
  event.wait();
  window.collective_fence();
  EXPECT_TRUE(std::ranges::equal(arena.local<Word>(), std::array<Word, 8>{3, 2, 2, 0, 1, 0, 0, 4}));
}

// ---- Atomics

template <class T>
void expect_update(const Arena& arena, Rank owner, T before, Op op, T operand, T after) {
  const auto same = [](const T& one, const T& other) {
    if constexpr (requires { one.index; }) {
      return one.value == other.value && one.index == other.index;
    } else {
      return one == other;
    }
  };
  const Window<T> window = arena.window<T>();
  window.fetch_and_op(arena.at<T>(owner), before, Op::kReplace);
  EXPECT_TRUE(same(window.fetch_and_op(arena.at<T>(owner), operand, op), before)) << static_cast<int>(op);
  EXPECT_TRUE(same(window.fetch_and_op(arena.at<T>(owner), operand, Op::kNoOp), after))
      << static_cast<int>(op);
}

TEST_P(EveryMemory, EveryOperatorAndKindOfNumberUpdatesAnElement) {
  using Complex = std::complex<double>;
  const Arena arena(team, GetParam(), 32);
  const std::array<int, 10> results = {18, 72, 6, 12, 1, 1, 0, 4, 14, 10};
  for (std::size_t op = 0; op < results.size(); ++op) {
    expect_update<int>(arena, next, 12, static_cast<Op>(op), 6, results[op]);
  }
  expect_update<std::int8_t>(arena, next, -1, Op::kMin, 1, -1);
  expect_update<unsigned long long>(arena, next, ~0ULL, Op::kMin, 1, 1);
  expect_update<bool>(arena, next, true, Op::kLogicalXor, true, false);
  expect_update<float>(arena, next, 1.5F, Op::kProduct, -2, -3);
  expect_update<long double>(arena, next, 1.5L, Op::kSum, 0.25L, 1.75L);
  expect_update<Complex>(arena, next, {1, 2}, Op::kProduct, {3, 4}, {-5, 10});
  expect_update<Located<double>>(arena, next, {2, 7}, Op::kMaxLocation, {2, 3}, {2, 3});
}

TEST_P(EveryMemory, AccumulatesAndFetchesOnOneWordLoseNothing) {
  constexpr std::size_t kWords = 1024;
  constexpr Word kRounds = 200;
  const Arena arena(team, GetParam(), kWords * sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  const Target target = arena.at<Word>(kFirst);
  const std::vector<Word> ones(kWords, 1);
  Word last = -1;
  for (Word round = 0; round < kRounds; ++round) {
    window.accumulate(target, ones, Op::kSum);
    const Word seen = window.fetch_and_op(target, 1, Op::kSum);
    EXPECT_GE(seen, last + 2);  // this rank's own updates stay in order
    last = seen;
  }
  window.collective_fence();
  if (rank == 0) {
    EXPECT_EQ(arena.local<Word>()[0], 2 * kRounds * size);
    EXPECT_EQ(std::ranges::count(arena.local<Word>(), kRounds * size), kWords - 1);
  }
}

TEST_P(EveryMemory, CompareAndSwapOfSixteenBytesIsAtomic) {
  using Pair = std::array<Word, 2>;
  constexpr Word kRounds = 30;
  const Arena arena(team, GetParam(), sizeof(Pair));
  const Window<Pair> window = arena.window<Pair>();
  Pair expected{};
  for (Word done = 0; done < kRounds;) {
    const Pair seen =
        window.compare_and_swap(arena.at<Pair>(kFirst), expected, {expected[0] + 1, expected[1] - 1});
    EXPECT_EQ(seen[0], -seen[1]);
    done += seen == expected ? 1 : 0;
    expected = seen;
  }
  window.collective_fence();
  EXPECT_EQ(window.compare_and_swap(arena.at<Pair>(kFirst), {}, {})[0], kRounds * size);
}

TEST_P(EveryMemory, AFloodOfFetchesFromAllRanksGivesDistinctTicketsInOrder) {
  constexpr Word kTickets = 1500;
  const Arena arena(team, GetParam(), sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  std::vector<Word> tickets(kTickets);
  Event all;
  for (Word& ticket : tickets) {
    window.fetch_and_op(arena.at<Word>(kFirst), 1, Op::kSum, ticket, all);
    EXPECT_LE(all.pending(), 512);
  }
  all.wait();
  EXPECT_EQ(std::adjacent_find(tickets.begin(), tickets.end(), std::greater_equal()), tickets.end());
  window.collective_fence();
  EXPECT_EQ(window.fetch_and_op(arena.at<Word>(kFirst), 0, Op::kNoOp), kTickets * size);
}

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

// ---- Making, ending and misuse

TEST_F(Windows, RegionsDifferInSizeStartZeroedAndAreMappedByNeighbours) {
  const auto window = Window<Word>::allocate(team, 1000 * rank);
  EXPECT_EQ(std::ranges::count(window.local(), 0), 1000 * rank);
  std::ranges::fill(window.local(), rank);
  window.collective_fence();
  for (int owner = 0; owner < size; ++owner) {
    EXPECT_EQ(window.size(Rank{owner}), 1000 * owner);
    const std::optional<std::span<Word>> mapped = window.mapped(Rank{owner});
    EXPECT_EQ(mapped.has_value(), team.is_neighbour(Rank{owner}));
    EXPECT_TRUE(!mapped || std::ranges::count(*mapped, owner) == std::ptrdiff_t{1000} * owner);
  }
  window.free();
  EXPECT_TRUE(throws(Kind::kMisuse, "Window::quiet: the window has been freed", [&] { window.quiet(); }));
}

TEST_F(Windows, ARankThatDropsItsPartEndsTheWaitsForIt) {
  std::optional window = Window<Word>::allocate(team, 1, {.signal_count = 1});
  const auto is_refused = [](const std::function<void()>& call) {
    return throws(Kind::kMisuse, "rank 0 has destroyed its part", call);
  };
  if (rank != 0) {
    EXPECT_TRUE(is_refused([&] { window->start(std::array{kFirst}); }));
    window->post(std::array{kFirst});
    EXPECT_TRUE(is_refused([&] { window->test(); }));
    EXPECT_TRUE(is_refused([&] { window->wait(); }));
    EXPECT_TRUE(is_refused([&] { window->collective_fence(); }));
    EXPECT_TRUE(is_refused([&] { window->collective_fence(); }));
  }
  if (rank == 1) {
    EXPECT_TRUE(throws(Kind::kMisuse, "every other rank", [&] { window->wait_at_least(Signal{0}, 1); }));
    EXPECT_TRUE(throws(Kind::kMisuse, "has destroyed its part", [&] { window->free(); }));
  }
  window.reset();
}

TEST_P(EveryMemory, AHandlerStartsAccessesAndDropsAWindowButNeverWaits) {
  constexpr Word kUpdates = 600;  // more than a call outside a handler would start without waiting
  const Arena arena(team, GetParam(), sizeof(Word), {.signal_count = 1});
  const Window<Word> window = arena.window<Word>();
  std::optional doomed = Window<Word>::allocate(team, 1);
  const std::array<Word, 1> one = {1};
  Event updated;
  auto update = runtime.on_request("update", [&](RequestToken) {
    for (Word count = 0; count < kUpdates; ++count) {
      window.accumulate(arena.at<Word>(previous), one, Op::kSum, &updated);
    }
    window.fence();
    window.put(arena.at<Word>(previous), std::span<Word>(), {.event = &updated, .signal = Signal{0}.count()});
    EXPECT_LE(window.read(Signal{0}), 1);
    EXPECT_TRUE(throws(Kind::kMisuse, "in a handler", [&] { window.put(arena.at<Word>(previous), one); }));
    EXPECT_TRUE(throws(Kind::kMisuse, "in a handler", [&] { window.quiet(); }));
    doomed.reset();
  });
  team.barrier();
  update.send(next);
  window.wait_at_least(Signal{0}, 1);
  EXPECT_EQ(arena.local<Word>()[0], kUpdates);
  runtime.drain();
  team.barrier();
  updated.wait();
}

TEST_F(Windows, AnAccessIsRefusedWhileItsThreadHasAMessagePrepared) {
  const Arena arena(team, Memory::kRegistered, 1);
  auto take = runtime.on_request("take", [](RequestToken, Medium) {});
  const auto message = take.prepare(next, {8, 8});
  Event event;
  EXPECT_TRUE(throws(Kind::kMisuse, "already prepared",
                     [&] { arena.window().get(arena.at(next), arena.local(), &event); }));
}

TEST_F(ThreadedWorld, FreeingAWindowEndsTheWaitOfAnotherThread) {
  const auto window = Window<std::byte>::allocate(team, 1, {.signal_count = 1});
  on_threads(2, [&](int thread) {
    if (thread == 0) {
      EXPECT_TRUE(throws(Kind::kMisuse, "the window", [&] { window.wait_at_least(Signal{0}, 1); }));
    } else {
      window.collective_fence();
      window.free();
    }
  });
}

TEST_F(Windows, HoldNoDescriptors) {
  const auto count_descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  constexpr int kWindows = 60;
  const auto before = count_descriptors();
  std::vector<Window<Word>> windows;
  windows.reserve(kWindows);
  for (int index = 0; index < kWindows; ++index) {
    windows.push_back(Window<Word>::allocate(team, 1));
  }
  EXPECT_LT(count_descriptors() - before, kWindows / 2);  // connections may have opened
}

TEST_F(Windows, AFailureInOneRankFailsTheMakingInAll) {
  EXPECT_TRUE(throws(Kind::kOutOfResources, "cannot allocate 1152921504606846976 bytes",
                     [&] { Window<char>::allocate(team, rank == size - 1 ? std::size_t{1} << 60 : 1); }));
  EXPECT_TRUE(throws(Kind::kOutOfResources, "do not fit",
                     [&] { Window<Word>::allocate(team, rank == 0 ? SIZE_MAX : 1); }));
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{rank == 0 ? 1 << 20 : usual.rlim_cur, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tight);
  const auto refused =
      throws(Kind::kOutOfResources, "file size limit", [&] { Window<char>::allocate(team, 2 << 20); });
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_TRUE(refused);
  if (size > 1) {
    EXPECT_TRUE(throws(Kind::kMismatch, "signals", [&] {
      Window<char>::allocate(team, 1, {.signal_count = static_cast<std::uint32_t>(rank)});
    }));
  }
}

TEST_P(EveryMemory, AnAccessOutOfRangeThrowsAndTouchesNothing) {
  const Arena arena(team, GetParam(), kLargeCount * sizeof(Word), {.signal_count = 1});
  const Window<Word> window = arena.window<Word>();
  const std::size_t start = arena.offset<Word>(next);
  const Layout backwards = Layout::of<Word>().with_extent(-8);
  const Layout sparse = Layout::of<Word>().with_extent(16);
  const Layout vast = Layout::of<Word>().with_extent(PTRDIFF_MAX / 2);
  std::vector<Word> values(kLargeCount, 7);
  for (const Target& target :
       {Target(next, start + 1), Target(next, SIZE_MAX), Target(next, PTRDIFF_MAX / 8),
        Target(next, start + 9, backwards), Target(next, start, sparse), Target(next, start, vast)}) {
    EXPECT_TRUE(throws(Kind::kOutOfRange, "rank " + std::to_string(next.value), [&] {
      window.put(target, values, {.signal = Signal{0}.count()});
      window.flush(next);
    }));
    EXPECT_TRUE(throws(Kind::kOutOfRange, "Window::get: ", [&] { window.get(target, values); }));
    EXPECT_TRUE(throws(Kind::kOutOfRange, "rank", [&] {
      window.accumulate(target, values, Op::kSum);
      window.quiet();
    }));
  }
  window.collective_fence();
  EXPECT_EQ(std::ranges::count(values, 7), kLargeCount);
  EXPECT_EQ(std::ranges::count(arena.local<Word>(), 0), kLargeCount);
  EXPECT_EQ(window.read(Signal{0}), 0);
}

TEST_F(Windows, AttachedMemoryIsReachedAcrossItsPiecesUntilItIsDetached) {
  const auto window = Window<char>::dynamic(team);
  std::array<char, 8> memory{};
  const auto starts = Window<std::size_t>::allocate(team, 1);
  starts.local()[0] = window.attach(std::span(memory).first(4));
  window.attach(std::span(memory).last(4));
  EXPECT_TRUE(
      throws(Kind::kInvalidArgument, "overlap", [&] { window.attach(std::span(memory).subspan(3, 2)); }));
  starts.collective_fence();
  const Target target{next, starts.fetch_and_op({next, 0}, 0, Op::kNoOp)};
  window.put(target, std::span("crosses"));
  window.collective_fence();
  EXPECT_STREQ(memory.data(), "crosses");

  window.detach(&memory[4]);
  EXPECT_TRUE(throws(Kind::kInvalidArgument, "nothing is attached", [&] { window.detach(&memory[4]); }));
  starts.free();
  std::array<char, 8> fetched{};
  EXPECT_TRUE(
      throws(Kind::kOutOfRange, "the memory that it has attached", [&] { window.get(target, fetched); }));
  window.free();
}

TEST_F(Windows, MisuseNamesTheCallAndTheValues) {
  const auto window = Window<float>::allocate(team, 1024);
  std::array<float, 2> pair{};
  const Layout wide = Layout::strided(2, 4, 8);
  const Layout odd = Layout::contiguous(6);
  const Layout empty = Layout::contiguous(0);
  struct Case {
    Kind kind;
    const char* words;
    std::function<void()> call;
  };
  const std::vector<Case> cases = {
      {Kind::kOutOfRange, "Window::put: put to rank 0: bytes 4092..4099 lie outside its region of 4096 bytes",
       [&] {
         window.put({kFirst, 1023}, pair);
       }},
      {Kind::kOutOfRange, "bytes 0..11 lie outside the local buffer of 8 bytes",
       [&] {
         window.get({next, 0}, {pair, wide});
       }},
      {Kind::kOutOfRange, "signal 0 is not among",
       [&] {
         window.put({next, 0}, pair, {.signal = Signal{0}.count()});
       }},
      {Kind::kOutOfRange, "signal 3 is not among", [&] { window.wait_at_least(Signal{3}, 1); }},
      {Kind::kInvalidArgument, "rank -1 is not among",
       [&] {
         window.get({Rank{-1}, 0}, pair);
       }},
      {Kind::kInvalidArgument, "its layout is empty",
       [&] {
         window.get({next, 0, empty}, pair);
       }},
      {Kind::kInvalidArgument, "bitwise or is not defined for float",
       [&] {
         window.accumulate({next, 0}, pair, Op::kBitwiseOr);
       }},
      {Kind::kInvalidArgument, "6 bytes are not a whole number",
       [&] {
         window.accumulate({next, 0}, {pair, odd}, Op::kSum);
       }},
      {Kind::kInvalidArgument, "the source has 4 bytes",
       [&] {
         window.get_accumulate({next, 0}, std::span(pair).first(1), pair, Op::kSum);
       }},
      {Kind::kInvalidArgument, "takes no layout",
       [&] {
         window.fetch_and_op({next, 0, wide}, 1, Op::kSum);
       }},
      {Kind::kInvalidArgument, "named twice",
       [&] {
         window.post(std::array{next, next});
       }},
      {Kind::kMisuse, "has not locked rank 0", [&] { window.unlock(kFirst); }},
      {Kind::kMisuse, "has not locked all", [&] { window.unlock_all(); }},
      {Kind::kMisuse, "no epoch has been started", [&] { window.complete(); }},
      {Kind::kMisuse, "no epoch has been posted", [&] { window.wait(); }},
      {Kind::kMisuse, "already holds a lock on rank 0",
       [&] {
         window.lock(kFirst, LockMode::kShared);
         window.lock(kFirst);
       }},
      {Kind::kMisuse, "Window::free: this rank holds a lock on rank 0", [&] { window.free(); }},
  };
  for (const Case& each : cases) {
    EXPECT_TRUE(throws(each.kind, each.words, each.call)) << each.words;
  }
  window.unlock(kFirst);
  window.free();
}

}  // namespace
}  // namespace weft::test
