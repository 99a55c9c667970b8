// Entry and exit synchronisation, and buffers in windows.

#include "tests/api/exercise.h"
#include "tests/api/world.h"

namespace weft::test {
namespace {

constexpr std::size_t kLargestCount = 4099;
constexpr Sync kNoSync{Sync::kNone, Sync::kNone};
constexpr Sync kFullSync{Sync::kAll, Sync::kAll};

class CollectiveTerms : public World {
 protected:
  void TearDown() override {
    allocated.free();
    registered.free();
    World::TearDown();
  }

  void run(const Collective& collective, int style) const {
    Event event;
    if (style % 3 == 0) {
      team.run(collective);
    } else if (style % 3 == 1) {
      team.start(collective, event);
    } else {
      team.prepare(collective).start(event);
    }
    event.wait();
  }

  // The arrays start at element 1.
  static std::span<int> array_in(const Window<int>& window) { return window.local().subspan(1); }
  static void fill(const Window<int>& window, const Exercise& exercise, int owner) {
    window.put({Rank{owner}, 1}, exercise.before(owner));
    window.flush(Rank{owner});
  }
  static bool has_result(const Window<int>& window, const Exercise& exercise, int owner) {
    std::vector<int> array(exercise.array_size());
    window.get({Rank{owner}, 1}, array);
    return array == exercise.after(owner);
  }

  const std::size_t count = 1 + Exercise(Exercise::kAlltoall, size, 0, kLargestCount).array_size();
  const Placed<int> memory = room_for(count);
  const Window<int> allocated = Window<int>::allocate(team, count, {.signal_count = 1});
  const Window<int> registered = Window<int>::register_memory(team, memory);
};

TEST_F(CollectiveTerms, EveryKindIsRightInAWindowWithAnySynchronisation) {
  int turn = 0;
  for (const Window<int>* window : {&allocated, &registered}) {
    for (const Exercise& exercise : Exercise::all(size, Exercise::kGatherv, turn)) {
      const Sync sync{static_cast<Sync::Mode>(turn % 3), static_cast<Sync::Mode>(turn / 3 % 3)};
      fill(*window, exercise, rank);
      if (sync.entry == Sync::kNone) {
        team.barrier();
      }
      run(exercise.call(rank, array_in(*window)).in(*window).with(sync), turn++ % 7);
      if (sync.exit == Sync::kNone) {
        team.barrier();
      }
      EXPECT_TRUE(has_result(*window, exercise, rank)) << exercise.describe() << ", turn " << turn;
    }
  }
}

// One rank writes all ranks' inputs before it enters, and each reads another's output as soon as it has left.
TEST_F(CollectiveTerms, FullSynchronisationCoversTheBuffersOfAllRanks) {
  for (int turn = 0; turn < 4 * Exercise::kKindCount; ++turn) {
    const auto kind = static_cast<Exercise::Kind>(turn / 4);
    const Exercise exercise(kind, size, 0, 5 + turn);
    const Window<int>& window = turn % 8 < 4 ? registered : allocated;
    const Collective call = exercise.call(rank, array_in(window)).with(kFullSync);
    for (int owner = 0; owner < size && rank == size - 1; ++owner) {
      fill(window, exercise, owner);
    }
    run(turn % 4 >= 2 && kind < Exercise::kGatherv ? call.in(window) : call, turn % 2 * (1 + kind % 2));
    EXPECT_TRUE(has_result(window, exercise, next.value)) << exercise.describe() << ", turn " << turn;
    team.barrier();
  }
}

TEST_F(CollectiveTerms, WithNoSynchronisationEachRankEndsBeforeTheNextEnters) {
  std::uint64_t turn = 0;
  for (int kind = 0; kind < Exercise::kGatherv; ++kind) {
    const Exercise exercise(static_cast<Exercise::Kind>(kind), size, size - 1, 37, kind % 2 == 0);
    fill(allocated, exercise, rank);
    team.barrier();
    allocated.wait_at_least(Signal{0}, rank == 0 ? turn : turn + 1);
    run(exercise.call(rank, array_in(allocated)).in(allocated).with(kNoSync), kind);
    allocated.put({next, 0}, std::vector{0}, {.signal = Signal{0}.set(++turn)});
    team.barrier();
    EXPECT_TRUE(has_result(allocated, exercise, rank)) << exercise.describe();
  }
}

TEST_F(CollectiveTerms, ALargeBroadcastInAWindowIsOneGetForEachRank) {
  const auto bytes_got = [&] {
    std::uint64_t bytes = 0;
    for (const Counter& counter : counters(team)) {
      bytes += counter.protocol.starts_with("get ") ? counter.bytes : 0;
    }
    return bytes;
  };
  const Runtime counting({.counters = true});
  const std::uint64_t before = bytes_got();
  team.run(Collective::broadcast(allocated.local(), Rank{0}).in(allocated));
  EXPECT_EQ(bytes_got() - before, rank == 0 ? 0 : count * sizeof(int));
}

TEST_F(CollectiveTerms, AveragesAndUnevenSharesWorkBetweenTwoWindows) {
  const std::span<Half> halves = allocated.as<Half>().local().first(37);
  std::ranges::fill(halves, Half{0x7bff});  // the largest
  team.run(Collective::allreduce(halves, halves, Average()).in(allocated).with(kFullSync));
  EXPECT_EQ(halves.back().bits, 0x7bff);

  std::vector<std::size_t> counts(size);
  counts.back() = 3;
  const std::span<int> input = allocated.local().first(3);
  std::ranges::fill(input, 2 * rank + 2);
  const Collective call =
      Collective::reduce_scatter(input, std::span(memory).first(counts[rank]), Average(), counts);
  team.run(call.in(allocated, registered).with(kFullSync));
  EXPECT_EQ(memory.at(2), rank == size - 1 ? size + 1 : 0);
}

TEST_F(CollectiveTerms, AFalsePromiseIsRefused) {
  const auto refuses = [&](const Collective& call, const char* words) {
    return throws(Error::Kind::kInvalidArgument, words, [&] { team.run(call); });
  };
  const std::span<int> data = allocated.local().first(1);
  EXPECT_TRUE(
      refuses(Collective::broadcast(data, Rank{0}).in(registered), "does not lie within this rank's"));
  EXPECT_TRUE(
      refuses(Collective::gather(data, data.first(0), Rank{0}).in(allocated), "the output has 0 bytes"));
  EXPECT_TRUE(
      refuses(Collective::neighbours({}, {}).in(allocated), "a list of blocks cannot be in a window"));

  const auto uneven = Window<int>::allocate(team, rank == 0 ? 1 : 2);
  const auto reversed = Window<int>::allocate(team.split(0, -rank), 1);
  if (size > 1) {
    const std::span<int> two(uneven.local().data(), 2);
    EXPECT_TRUE(refuses(Collective::broadcast(two, Rank{0}).in(uneven), "4 bytes"));
    EXPECT_TRUE(refuses(Collective::broadcast(reversed.local(), Rank{0}).in(reversed), "has other ranks"));
  }
  const auto persistent = team.prepare(Collective::broadcast(uneven.local().first(1), Rank{0}).in(uneven));
  uneven.free();
  reversed.free();
  Event event;
  EXPECT_TRUE(throws(Error::Kind::kMisuse, "the window has been freed", [&] { persistent.start(event); }));
}

TEST_F(CollectiveTerms, NeighboursThatDifferInThemGetAnError) {
  const Team pair = team.split(rank / 2);
  const auto window = Window<int>::allocate(pair, 2);
  const auto sum_at = [&](std::size_t offset) {
    const std::span<int> data = window.local().subspan(offset, 1);
    return Collective::allreduce(data, data, Op::kSum);
  };
  const auto fails = [&](const Collective& first, const Collective& second, const char* words) {
    return throws(Error::Kind::kMismatch, words,
                  [&] { pair.duplicate().run(rank % 2 == 0 ? first : second); });
  };
  if (pair.size() == 2 && pair.is_neighbour(Rank{1 - rank % 2}) && std::getenv("WEFT_TRANSPORT") == nullptr) {
    EXPECT_TRUE(fails(sum_at(0), sum_at(0).with({.exit = Sync::kAll}), "with entry mine and exit all"));
    const Collective in_window = sum_at(0).in(window).with(kFullSync);
    EXPECT_TRUE(fails(in_window, sum_at(0).with(kFullSync), "in windows and at offsets"));
    EXPECT_TRUE(fails(in_window, sum_at(1).in(window).with(kFullSync), "in windows and at offsets"));
  }
  window.free();
}

}  // namespace
}  // namespace weft::test
