// Making and ending a window, and its misuse.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <numeric>
#include <thread>

#include "tests/api/windows.h"

namespace weft::test {

INSTANTIATE_TEST_SUITE_P(, EveryMemory, testing::ValuesIn(kMemories));

namespace {

using Kind = Error::Kind;

class Windows : public World {};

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
  const Word updates =
      repeats(600);  // on the host, more than a call outside a handler would start without waiting
  const Arena arena(team, GetParam(), sizeof(Word), {.signal_count = 1});
  const Window<Word> window = arena.window<Word>();
  std::optional doomed = Window<Word>::allocate(team, 1);
  const Placed one = to_send<Word>({1});
  Event updated;
  auto update = runtime.on_request("update", [&](RequestToken) {
    for (Word count = 0; count < updates; ++count) {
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
  EXPECT_EQ(arena.first_word(), updates);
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
                     [&] { arena.window().get(arena.at(next), arena.window().local(), &event); }));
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
  const Placed values = to_send(std::vector<Word>(kLargeCount, 7));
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
  EXPECT_EQ(std::ranges::count(values.read(), 7), kLargeCount);
  EXPECT_EQ(std::ranges::count(arena.read<Word>(), 0), kLargeCount);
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
