#include <algorithm>
#include <functional>
#include <thread>

#include "tests/mpi_shim/window_fixture.h"

namespace weft::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class WindowAccess : public World, public testing::WithParamInterface<int> {
 protected:
  IntWindow make(int count) const { return {GetParam(), count, comm}; }

  // All ranks run `accesses` in one epoch. Afterwards they have taken effect everywhere.
  static void between_fences(MPI_Win win, const std::function<void()>& accesses) {
    EXPECT_EQ(MPI_Win_fence(MPI_MODE_NOPRECEDE, win), MPI_SUCCESS);
    accesses();
    EXPECT_EQ(MPI_Win_fence(MPI_MODE_NOSUCCEED, win), MPI_SUCCESS);
  }
};

TEST_P(WindowAccess, PutsAndGetsMoveEverySizeAndNothingElse) {
  const IntWindow win = make(kCounts[std::size(kCounts) - 1] + 2);
  for (const int count : kCounts) {
    const Placed sent = to_send(pattern(count, rank));
    between_fences(win,
                   [&] { MPI_Put(sent.data(), count, MPI_INT, next, win.at(next, 1), count, MPI_INT, win); });
    const std::vector<int> landed = win.contents();
    EXPECT_EQ(std::vector(&landed[1], &landed[count + 1]), pattern(count, previous));
    EXPECT_EQ(landed[0], 0);
    EXPECT_EQ(landed[count + 1], 0);

    const Placed fetched = to_send(std::vector<int>(count));
    between_fences(
        win, [&] { MPI_Get_c(fetched.data(), count, MPI_INT, next, win.at(next, 1), count, MPI_INT, win); });
    EXPECT_EQ(fetched.read(), sent.read());
  }
}

TEST_P(WindowAccess, DatatypesShapeEachSideAndMayBeFreedAtOnce) {
  const IntWindow win = make(8);
  const auto picking = [](std::vector<int> places) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(static_cast<int>(places.size()), 1, places.data(), MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
  };
  const Placed source = to_send<int>({1, 2, 3, 4, 5, 6});
  const Placed before = to_send(std::vector<int>(6));
  MPI_Datatype spread = picking({0, 2, 5});
  MPI_Datatype backwards = picking({6, 4, 1});
  MPI_Datatype shifted_run = picking({2, 3, 4});
  between_fences(win, [&] { MPI_Put(source.data(), 1, spread, next, win.at(next, 1), 1, backwards, win); });
  EXPECT_THAT(win.contents(), ElementsAre(0, 0, 6, 0, 0, 3, 0, 1));

  between_fences(win, [&] {
    MPI_Accumulate(source.data(), 3, MPI_INT, next, win.at(next, 1), 1, shifted_run, MPI_SUM, win);
    MPI_Get_accumulate(source.data(), 1, shifted_run, before.data(), 1, spread, next, win.at(next, 1), 1,
                       backwards, MPI_PROD, win);
    for (MPI_Datatype* type : {&spread, &backwards, &shifted_run}) {
      MPI_Type_free(type);
    }
  });
  EXPECT_THAT(before.read(), ElementsAre(1, 0, 6, 0, 0, 6));
  EXPECT_THAT(win.contents(), ElementsAre(0, 0, 30, 1, 2, 24, 0, 3));
}

TEST_P(WindowAccess, TheReceivingSideMayBeLargerThanTheData) {
  const IntWindow win = make(4);
  const Placed source = to_send<int>({7, 8});
  const Placed fetched = to_send<int>({-1, -1, -1});
  between_fences(win, [&] { MPI_Put(source.data(), 2, MPI_INT, next, win.at(next), 4, MPI_INT, win); });
  between_fences(win, [&] { MPI_Get(fetched.data(), 3, MPI_INT, next, win.at(next), 2, MPI_INT, win); });
  EXPECT_THAT(win.contents(), ElementsAre(7, 8, 0, 0));
  EXPECT_THAT(fetched.read(), ElementsAre(7, 8, -1));

  between_fences(win, [&] {
    MPI_Get_accumulate(source.data(), 1, MPI_INT, fetched.data(), 3, MPI_INT, next, win.at(next), 3, MPI_INT,
                       MPI_SUM, win);
  });
  EXPECT_THAT(win.contents(), ElementsAre(14, 8, 0, 0));
  EXPECT_THAT(fetched.read(), ElementsAre(7, 8, 0));
}

TEST_P(WindowAccess, PairsReduceAndLeaveTheirPaddingAlone) {
  struct Pair {
    short value;
    short padding;
    int index;
  };
  const IntWindow win = make(2);
  const Placed mine = to_send<Pair>({{static_cast<short>(rank / 2 + 1), -1, rank}});
  const Placed best = to_send<Pair>({{0, 77, 0}});
  between_fences(win, [&] {
    MPI_Accumulate(mine.data(), 1, MPI_SHORT_INT, 0, win.at(0), 1, MPI_SHORT_INT, MPI_MAXLOC, win);
  });
  between_fences(
      win, [&] { MPI_Fetch_and_op(nullptr, best.data(), MPI_SHORT_INT, 0, win.at(0), MPI_NO_OP, win); });
  const int winner = (size - 1) / 2 * 2;
  EXPECT_THAT(best.at(0), testing::FieldsAre(winner / 2 + 1, 77, winner));
  if (rank == 0) {
    EXPECT_THAT(win.contents(), ElementsAre(winner / 2 + 1, winner));
  }
}

TEST_P(WindowAccess, ATypeWithoutArithmeticCanStillBeReplaced) {
  const IntWindow win = make(8);
  const Placed sent = to_send(pattern(8, rank));
  between_fences(win, [&] {
    MPI_Accumulate(sent.data(), 2, MPI_REAL16, next, win.at(next), 2, MPI_REAL16, MPI_REPLACE, win);
  });
  EXPECT_EQ(win.contents(), pattern(8, previous));
}

TEST_P(WindowAccess, NullBuffersGoWithZeroCountsAndNullRanksWithAnything) {
  const IntWindow win = make(1);
  int value = 5;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock_all(0, win);
  const int codes[] = {
      MPI_Put(nullptr, 0, MPI_INT, next, 0, 0, MPI_INT, win),
      MPI_Get(nullptr, 0, MPI_INT, next, 0, 0, MPI_INT, win),
      MPI_Accumulate(nullptr, 0, MPI_INT, next, 0, 0, MPI_INT, MPI_SUM, win),
      MPI_Get_accumulate(nullptr, 0, MPI_INT, nullptr, 0, MPI_INT, next, 0, 0, MPI_INT, MPI_SUM, win),
      MPI_Get_accumulate(nullptr, -1, MPI_DATATYPE_NULL, nullptr, 0, MPI_INT, next, 0, 0, MPI_INT, MPI_NO_OP,
                         win),
      MPI_Rget(nullptr, 0, MPI_INT, next, 0, 0, MPI_INT, win, &request),
      MPI_Wait(&request, MPI_STATUS_IGNORE),
      MPI_Win_unlock_all(win),
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, MPI_PROC_NULL, 0, win),
      MPI_Put(&value, 1, MPI_INT, MPI_PROC_NULL, 99, 1, MPI_INT, win),
      MPI_Fetch_and_op(&rank, &value, MPI_INT, MPI_PROC_NULL, 99, MPI_SUM, win),
      MPI_Compare_and_swap(&rank, &rank, &value, MPI_INT, MPI_PROC_NULL, 99, win),
      MPI_Rget(&value, 1, MPI_INT, MPI_PROC_NULL, 99, 1, MPI_INT, win, &request),
      MPI_Wait(&request, MPI_STATUS_IGNORE),
      MPI_Win_flush(MPI_PROC_NULL, win),
      MPI_Win_unlock(MPI_PROC_NULL, win)};
  EXPECT_THAT(codes, Each(MPI_SUCCESS));
  EXPECT_EQ(value, 5);
}

TEST_P(WindowAccess, AccumulateAndFetchAndOpAreAtomicAgainstEachOther) {
  constexpr int kLength = 1024;
  const int rounds_on_host = size <= 3 ? 10000 : 500;
  const int rounds = any_rank_uses_a_gpu() ? 40 : rounds_on_host;
  const IntWindow win = make(kLength);
  const Placed ones = to_send(std::vector(kLength, 1));
  const Placed results = to_send(std::vector<int>(rank == 2 % size ? rounds : 0));
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
  for (int round = 0; round < rounds; ++round) {
    if (rank == 1 % size) {
      MPI_Accumulate(ones.data(), kLength, MPI_INT, 0, win.at(0), kLength, MPI_INT, MPI_SUM, win);
    }
    if (rank == 2 % size) {
      MPI_Fetch_and_op(ones.data(), results.data() + round, MPI_INT, 0, win.at(0), MPI_SUM, win);
    }
  }
  MPI_Win_unlock(0, win);
  MPI_Barrier(comm);
  const std::vector<int> fetched = results.read();
  EXPECT_EQ(std::adjacent_find(fetched.begin(), fetched.end(), std::greater_equal()), fetched.end());
  if (rank == 0) {
    std::vector<int> expected(kLength, rounds);
    expected[0] = 2 * rounds;
    EXPECT_EQ(win.contents(), expected);
  }
}

// Single integers that lie close together go by the processor's atomics, and all else under a mutex.
TEST_P(WindowAccess, SumsOfSingleWordsCombineWithEveryOtherUpdate) {
  constexpr int kLength = 1500;
  const int rounds = any_rank_uses_a_gpu() || size > 3 ? 6 : 600;
  const std::array words = {40, 7, kLength - 2};
  const IntWindow win = make(kLength);
  const std::vector<int> ones(kLength, 1);
  std::vector<int> seen(kLength);
  MPI_Win_lock_all(0, win);
  for (int round = 0; round < rounds; ++round) {
    const int word = words[round % 3];
    MPI_Get_accumulate(ones.data(), kLength, MPI_INT, seen.data(), kLength, MPI_INT, 0, win.at(0), kLength,
                       MPI_INT, round % 2 == 0 ? MPI_SUM : MPI_MAX, win);
    int before = 0;
    MPI_Fetch_and_op(ones.data(), &before, MPI_INT, 0, win.at(0, word), MPI_SUM, win);
    MPI_Win_flush(0, win);
    EXPECT_GE(before, seen[word]);
    EXPECT_GE(*std::min_element(seen.begin(), seen.end()), (round + 1) / 2);
  }
  MPI_Win_unlock_all(win);
  MPI_Barrier(comm);
  std::vector<int> expected(kLength, rounds / 2 * size);
  for (const int word : words) {
    expected[word] += rounds / 3 * size;
  }
  EXPECT_TRUE(rank != 0 || win.contents() == expected);
}

TEST_P(WindowAccess, ExactlyOneCompareAndSwapWins) {
  const IntWindow win = make(1);
  const int unclaimed = 0;
  const int claim = rank + 1;
  const Placed desired = to_send<int>({claim});
  const Placed expected = to_receive<int>({unclaimed});
  const Placed found = to_send<int>({-1});
  between_fences(win, [&] {
    MPI_Compare_and_swap(desired.data(), expected.data(), found.data(), MPI_INT, 0, win.at(0), win);
  });
  int winner = win.contents()[0];
  MPI_Bcast(&winner, 1, MPI_INT, 0, comm);
  EXPECT_NE(winner, unclaimed);
  EXPECT_EQ(found.at(0), winner == claim ? unclaimed : winner);
}

TEST_P(WindowAccess, AnExclusiveLockGuardsAReadAndAWrite) {
  const IntWindow win = make(1);
  constexpr int kRounds = 5;
  for (int round = 0; round < kRounds; ++round) {
    const Placed value = to_send<int>({0});
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Get(value.data(), 1, MPI_INT, 0, win.at(0), 1, MPI_INT, win);
    MPI_Win_flush_local(0, win);
    value.write({value.at(0) + 1});
    MPI_Put(value.data(), 1, MPI_INT, 0, win.at(0), 1, MPI_INT, win);
    MPI_Win_unlock(0, win);
  }
  MPI_Barrier(comm);
  EXPECT_EQ(win.contents()[0], rank == 0 ? kRounds * size : 0);
}

TEST_P(WindowAccess, AnExposureEpochEndsWhenItsOriginsHaveCompleted) {
  const IntWindow win = make(1);
  for (const int assertion : {0, int{MPI_MODE_NOCHECK}}) {
    const int round = assertion == 0 ? 1 : 2;
    const Placed sent = to_send<int>({rank + round});
    int over = 1;
    MPI_Win_post(GroupOfOne(comm, previous), assertion | MPI_MODE_NOSTORE, win);
    MPI_Win_test(win, &over);
    EXPECT_EQ(over, 0);
    MPI_Barrier(comm);
    MPI_Win_start(GroupOfOne(comm, next), assertion, win);
    MPI_Put(sent.data(), 1, MPI_INT, next, win.at(next), 1, MPI_INT, win);
    MPI_Win_complete(win);
    if (assertion == 0) {
      EXPECT_EQ(MPI_Win_wait(win), MPI_SUCCESS);
    } else {
      while (over == 0) {
        ASSERT_EQ(MPI_Win_test(win, &over), MPI_SUCCESS);
        std::this_thread::yield();
      }
    }
    EXPECT_EQ(win.contents()[0], previous + round);
  }
}

TEST_P(WindowAccess, ARequestFreesOrFillsItsBuffer) {
  constexpr int kLength = 20001;
  const IntWindow win = make(kLength);
  const MPI_Aint start = win.at(next);
  const Placed data = to_send(pattern(kLength, rank));
  MPI_Request requests[2] = {};
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  MPI_Rput(data.data(), kLength, MPI_INT, next, start, kLength, MPI_INT, win, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  data.write(std::vector(kLength, -1));
  MPI_Win_flush_all(win);

  const Placed result = to_send(std::vector<int>(kLength));
  MPI_Raccumulate(data.data(), kLength, MPI_INT, next, start, kLength, MPI_INT, MPI_BXOR, win, &requests[0]);
  MPI_Rget_accumulate(data.data(), kLength, MPI_INT, result.data(), kLength, MPI_INT, next, start, kLength,
                      MPI_INT, MPI_BXOR, win, &requests[1]);
  EXPECT_EQ(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
  std::vector<int> inverted = result.read();
  std::transform(inverted.begin(), inverted.end(), inverted.begin(), std::bit_not());
  EXPECT_EQ(inverted, pattern(kLength, rank));
  MPI_Win_flush(next, win);

  MPI_Rget(data.data(), kLength, MPI_INT, next, start, kLength, MPI_INT, win, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  EXPECT_EQ(data.read(), pattern(kLength, rank));
  MPI_Win_unlock_all(win);
}

class WindowThreads : public World {};

TEST_F(WindowThreads, ThreadsShareAnEpochAndEachGetsItsOwnResults) {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  const int thread_count = level == MPI_THREAD_MULTIPLE ? 4 : 1;
  constexpr int kRounds = 20;
  for (const int flavour : {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE}) {
    // Element 0 is everyone's counter, and each thread has one more element to itself.
    const IntWindow win(flavour, 1 + thread_count, comm);
    const auto work = [&](int own) {
      const int one = 1;
      for (int round = 0; round < kRounds; ++round) {
        int before = -1;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Raccumulate(&one, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_SUM, win, &request);
        MPI_Fetch_and_op(&one, &before, MPI_INT, next, own, MPI_SUM, win);
        MPI_Win_flush(next, win);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_EQ(before, round);
      }
    };
    MPI_Win_lock_all(0, win);
    std::vector<std::jthread> others;
    for (int own = 2; own <= thread_count; ++own) {
      others.emplace_back(work, own);
    }
    work(1);
    others.clear();
    MPI_Win_unlock_all(win);
    MPI_Barrier(comm);
    EXPECT_EQ(win.contents()[0], thread_count * kRounds);
  }
}

INSTANTIATE_TEST_SUITE_P(Flavours, WindowAccess,
                         testing::Values(int{MPI_WIN_FLAVOR_CREATE}, int{MPI_WIN_FLAVOR_ALLOCATE},
                                         int{MPI_WIN_FLAVOR_DYNAMIC}));

}  // namespace
}  // namespace weft::test
