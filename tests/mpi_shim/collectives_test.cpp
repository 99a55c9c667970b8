#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <functional>

#include "tests/mpi_shim/collective_fixture.h"

namespace weft::test {
namespace {

std::string name_of_style(const testing::TestParamInfo<Style>& each) {
  return std::array{"Blocking", "Nonblocking", "Persistent"}[each.index];
}

INSTANTIATE_TEST_SUITE_P(, Collectives,
                         testing::Values(Style::kBlocking, Style::kNonblocking, Style::kPersistent),
                         name_of_style);

TEST_P(Collectives, BroadcastReachesEveryRank) {
  for (const int count : kCounts) {
    const int root = count % size;
    const Placed<int> values = to_receive(pattern(count, rank));
    call(MPI_Bcast, MPI_Ibcast, MPI_Bcast_init, values.data(), count, MPI_INT, root);
    EXPECT_EQ(values.read(), pattern(count, root));
  }
}

TEST_P(Collectives, AllreduceSumsAlsoInPlace) {
  for (const int count : kCounts) {
    const Placed<int> values = to_send(pattern(count, rank));
    const Placed<int> sums = room_for(count);
    call(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, values.data(), sums.data(), count, MPI_INT,
         MPI_SUM);
    EXPECT_EQ(sums.read(), sum_of_patterns(count));
    EXPECT_EQ(values.read(), pattern(count, rank));
    call(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, MPI_IN_PLACE, values.data(), count, MPI_INT,
         MPI_SUM);
    EXPECT_EQ(values.read(), sums.read());
  }
}

TEST_P(Collectives, ReduceSumsAtTheRootAndIgnoresTheOthersOutput) {
  for (const int count : kCounts) {
    const int root = count % size;
    const Placed<int> values = to_send(pattern(count, rank));
    if (rank == root) {
      const Placed<int> sums = room_for(count);
      call(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, values.data(), sums.data(), count, MPI_INT, MPI_SUM,
           root);
      call(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM,
           root);
      EXPECT_EQ(sums.read(), sum_of_patterns(count));
      EXPECT_EQ(values.read(), sums.read());
    } else {
      call(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, values.data(), nullptr, count, MPI_INT, MPI_SUM, root);
      call(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, values.data(), values.data(), count, MPI_INT, MPI_SUM,
           root);
      EXPECT_EQ(values.read(), pattern(count, rank));
    }
  }
}

TEST_P(Collectives, GatherOrdersBlocksAndIgnoresWhatTheStandardSays) {
  for (const int whole : kCounts) {
    const int count = block_count(whole);
    const int root = whole % size;
    const Placed<int> mine = to_send(pattern(count, rank));
    if (rank == root) {
      const Placed<int> all = room_for(count * size);
      call(MPI_Gather, MPI_Igather, MPI_Gather_init, mine.data(), count, MPI_INT, all.data(), count, MPI_INT,
           root);
      EXPECT_EQ(all.read(), all_patterns(count));
      all.write(only_my_block(count));
      call(MPI_Gather, MPI_Igather, MPI_Gather_init, MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, all.data(), count,
           MPI_INT, root);
      EXPECT_EQ(all.read(), all_patterns(count));
    } else {
      call(MPI_Gather, MPI_Igather, MPI_Gather_init, mine.data(), count, MPI_INT, nullptr, -7,
           MPI_DATATYPE_NULL, root);
      call(MPI_Gather, MPI_Igather, MPI_Gather_init, mine.data(), count, MPI_INT, nullptr, 9,
           MPI_Type_fromint(0x1234567), root);
    }
  }
}

TEST_P(Collectives, AllgatherOrdersBlocksAlsoInPlace) {
  for (const int whole : kCounts) {
    const int count = block_count(whole);
    const Placed<int> all = room_for(count * size);
    call(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, to_send(pattern(count, rank)).data(), count,
         MPI_INT, all.data(), count, MPI_INT);
    EXPECT_EQ(all.read(), all_patterns(count));
    all.write(only_my_block(count));
    call(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, all.data(),
         count, MPI_INT);
    EXPECT_EQ(all.read(), all_patterns(count));
  }
}

TEST_P(Collectives, AllRanksGetTheSameBitsOfAFloatingSum) {
  const double terms[] = {1e16, 1, -1e16, 1};
  const Placed<double> term = to_send<double>({terms[rank % 4]});
  const Placed<double> sum = to_receive<double>({0});
  std::vector<double> sums(size);
  call(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, term.data(), sum.data(), 1, MPI_DOUBLE, MPI_SUM);
  MPI_Allgather(sum.data(), 1, MPI_DOUBLE, sums.data(), 1, MPI_DOUBLE, comm);
  EXPECT_EQ(sums, std::vector<double>(size, sum.at(0)));
}

using Barriers = World;

TEST_F(Barriers, NoneEndsBeforeTheLastRankEnters) {
  // Rank 0 enters only when every other rank has seen its own barrier still pending.
  MPI_Request request;
  if (rank == 0) {
    for (int other = 1; other < size; ++other) {
      MPI_Recv(nullptr, 0, MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Ibarrier(comm, &request);
  } else {
    int done = 1;
    MPI_Ibarrier(comm, &request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    EXPECT_EQ(done, 0);
    MPI_Send(nullptr, 0, MPI_INT, 0, 0, comm);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

TEST_F(Barriers, PendingCollectivesAndMessagesProgressInsideOne) {
  int sum = rank;
  int word = rank + 42;
  MPI_Request requests[2];
  MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &requests[0]);
  MPI_Ibcast(&word, 1, MPI_INT, 0, comm, &requests[1]);
  if (rank % 2 == 0) {
    MPI_Barrier(comm);
  }
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  if (rank % 2 == 1) {
    MPI_Barrier(comm);
  }
  EXPECT_EQ(sum, size * (size - 1) / 2);
  EXPECT_EQ(word, 42);
}

class Operations : public World {
 protected:
  // Compares with a plain fold over the ranks of value_at(rank + index).
  template <class T, class Fold, class ValueAt>
  void check(MPI_Datatype datatype, MPI_Op op, Fold fold, ValueAt value_at) {
    constexpr int kCount = 37;
    T values[kCount];
    for (int index = 0; index < kCount; ++index) {
      values[index] = static_cast<T>(value_at(rank + index));
    }
    const PlacedBytes placed(receive_memory(), sizeof(values));
    placed.write(0, std::as_bytes(std::span(values)));
    MPI_Allreduce(MPI_IN_PLACE, placed.data(), kCount, datatype, op, comm);
    placed.read(0, std::as_writable_bytes(std::span(values)));
    for (int index = 0; index < kCount; ++index) {
      auto expected = static_cast<T>(value_at(index));
      for (int other = 1; other < size; ++other) {
        expected = static_cast<T>(fold(expected, static_cast<T>(value_at(other + index))));
      }
      ASSERT_TRUE(values[index] == expected)
          << "datatype " << MPI_Type_toint(datatype) << ", op " << MPI_Op_toint(op);
    }
  }

  // Small enough that all sums and products are exact, and of both signs.
  static int small(int place) { return place % 7 == 0 ? 2 : place % 3 == 0 ? -1 : 1; }
  static int sparse(int place) { return place % 5 == 0 ? 0 : place; }

  template <class T>
  void check_number(MPI_Datatype datatype) {
    check<T>(datatype, MPI_SUM, std::plus<>(), small);
    check<T>(
        datatype, MPI_PROD, [](T left, T right) { return multiply(left, right); }, small);
  }

  template <class T>
  static T multiply(T left, T right) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<std::uint64_t>(left) * static_cast<std::uint64_t>(right));
    } else {
      return left * right;
    }
  }

  template <class T>
  void check_ordered(MPI_Datatype datatype) {
    check_number<T>(datatype);
    check<T>(
        datatype, MPI_MIN, [](T left, T right) { return std::min(left, right); }, small);
    check<T>(
        datatype, MPI_MAX, [](T left, T right) { return std::max(left, right); }, small);
  }

  template <class T>
  void check_bits(MPI_Datatype datatype) {
    check<T>(datatype, MPI_BAND, std::bit_and<>(), sparse);
    check<T>(datatype, MPI_BOR, std::bit_or<>(), sparse);
    check<T>(datatype, MPI_BXOR, std::bit_xor<>(), sparse);
  }

  template <class T>
  void check_truth(MPI_Datatype datatype) {
    check<T>(datatype, MPI_LAND, std::logical_and<>(), sparse);
    check<T>(datatype, MPI_LOR, std::logical_or<>(), sparse);
    check<T>(
        datatype, MPI_LXOR, [](T left, T right) { return !left != !right; }, sparse);
  }

  template <class T>
  void check_c_integers(std::initializer_list<MPI_Datatype> datatypes) {
    for (MPI_Datatype datatype : datatypes) {
      check_ordered<T>(datatype);
      check_bits<T>(datatype);
      check_truth<T>(datatype);
    }
  }

  template <class T>
  void check_locations(MPI_Datatype datatype) {
    struct Pair {
      T value;
      int index;
    };
    const Placed<Pair> mine = to_send<Pair>({{static_cast<T>(rank % 2), size - rank}});
    const Placed<Pair> results = to_receive(std::vector<Pair>(2));
    MPI_Allreduce(mine.data(), results.data(), 1, datatype, MPI_MINLOC, comm);
    MPI_Allreduce(mine.data(), results.data() + 1, 1, datatype, MPI_MAXLOC, comm);
    const Pair least = results.at(0);
    const Pair greatest = results.at(1);
    // Ties go to the lowest index, which the last such rank has.
    EXPECT_EQ(least.value, 0);
    EXPECT_EQ(least.index, 2 - size % 2);
    EXPECT_EQ(greatest.value, size > 1 ? 1 : 0);
    EXPECT_EQ(greatest.index, size > 1 ? 1 + size % 2 : 1);
  }
};

TEST_F(Operations, EachWorksOnCIntegers) {
  check_c_integers<std::int8_t>({MPI_SIGNED_CHAR, MPI_INT8_T});
  check_c_integers<std::uint8_t>({MPI_UNSIGNED_CHAR, MPI_UINT8_T});
  check_c_integers<std::int16_t>({MPI_SHORT, MPI_INT16_T});
  check_c_integers<std::uint16_t>({MPI_UNSIGNED_SHORT, MPI_UINT16_T});
  check_c_integers<std::int32_t>({MPI_INT, MPI_INT32_T});
  check_c_integers<std::uint32_t>({MPI_UNSIGNED, MPI_UINT32_T});
  check_c_integers<std::int64_t>({MPI_LONG, MPI_LONG_LONG, MPI_INT64_T});
  check_c_integers<std::uint64_t>({MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T});
}

TEST_F(Operations, EachWorksOnTheOtherTypesThatAllowIt) {
  for (MPI_Datatype datatype : {MPI_AINT, MPI_COUNT, MPI_OFFSET, MPI_INTEGER8}) {
    check_ordered<std::int64_t>(datatype);
    check_bits<std::int64_t>(datatype);
  }
  check_ordered<std::int32_t>(MPI_INTEGER);
  check_ordered<float>(MPI_FLOAT);
  check_ordered<float>(MPI_REAL);
  check_ordered<double>(MPI_DOUBLE);
  check_ordered<double>(MPI_DOUBLE_PRECISION);
  check_ordered<long double>(MPI_LONG_DOUBLE);
  check_number<std::complex<float>>(MPI_C_FLOAT_COMPLEX);
  check_number<std::complex<double>>(MPI_CXX_DOUBLE_COMPLEX);
  check_number<std::complex<long double>>(MPI_C_LONG_DOUBLE_COMPLEX);
  check_truth<bool>(MPI_C_BOOL);
  check_truth<std::int32_t>(MPI_LOGICAL);
  check_bits<std::uint8_t>(MPI_BYTE);
}

TEST_F(Operations, LocationsBreakTiesByTheLowestIndex) {
  check_locations<short>(MPI_SHORT_INT);
  check_locations<int>(MPI_2INT);
  check_locations<long>(MPI_LONG_INT);
  check_locations<float>(MPI_FLOAT_INT);
  check_locations<double>(MPI_DOUBLE_INT);
  check_locations<long double>(MPI_LONG_DOUBLE_INT);
}

TEST_F(Operations, ALocalReductionChangesOnlyItsSecondBuffer) {
  for (const int count : kCounts) {
    const Placed<int> terms = to_send(std::vector<int>(count, 2));
    const Placed<int> sums = to_receive(std::vector<int>(count, 3));
    MPI_Reduce_local(terms.data(), sums.data(), count, MPI_INT, MPI_SUM);
    EXPECT_EQ(terms.read(), std::vector<int>(count, 2));
    EXPECT_EQ(sums.read(), std::vector<int>(count, 5));
  }
}

TEST_F(Operations, NarrowSumsWrapAtEveryLength) {
  for (const int count : {1, 7, 16, 33, 4099}) {
    const auto bytes = to_receive(std::vector<std::uint8_t>(count, 200));
    const auto shorts = to_receive(std::vector<std::int16_t>(count, 20000));
    MPI_Allreduce(MPI_IN_PLACE, bytes.data(), count, MPI_UINT8_T, MPI_SUM, comm);
    MPI_Allreduce(MPI_IN_PLACE, shorts.data(), count, MPI_INT16_T, MPI_SUM, comm);
    EXPECT_EQ(bytes.read(), std::vector(count, static_cast<std::uint8_t>(200 * size)));
    EXPECT_EQ(shorts.read(), std::vector(count, static_cast<std::int16_t>(20000 * size)));
  }
}

}  // namespace
}  // namespace weft::test
