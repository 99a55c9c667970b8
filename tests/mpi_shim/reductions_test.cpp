// Scans, reduce-scatters, the program's operations, and persistent collectives.

#include "tests/mpi_shim/collective_fixture.h"

namespace weft::test {
namespace {

TEST_P(Collectives, ScansSumTheRanksSoFar) {
  for (const int count : {0, 33, 70001}) {
    const Placed<int> values = to_receive(pattern(count, rank));
    const Placed<int> sums = room_for(count);
    call(MPI_Scan, MPI_Iscan, MPI_Scan_init, values.data(), sums.data(), count, MPI_INT, MPI_SUM);
    EXPECT_TRUE(sums.read() == sum_of_patterns(count, rank + 1));
    call(MPI_Exscan, MPI_Iexscan, MPI_Exscan_init, MPI_IN_PLACE, values.data(), count, MPI_INT, MPI_SUM);
    EXPECT_TRUE(values.read() == sum_of_patterns(count, std::max(rank, 1)));
  }
}

TEST_P(Collectives, ReduceScattersGiveEachRankItsShareAlsoInPlace) {
  const int count = block_count(70001);
  const std::vector<int> sums = sum_of_patterns(count * size);
  const Placed<int> values = to_receive(pattern(count * size, rank));
  const Placed<int> share = room_for(count);
  call(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init, values.data(),
       share.data(), count, MPI_INT, MPI_SUM);
  EXPECT_TRUE(std::ranges::equal(share.read(), std::span(sums).subspan(rank * count, count)));

  // The result overlaps the inputs of two shares.
  std::vector<int> counts(size, count);
  counts[0] = 1;
  call(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init, MPI_IN_PLACE, values.data(),
       counts.data(), MPI_INT, MPI_SUM);
  const std::vector<int> front = values.read();
  EXPECT_TRUE(std::equal(front.begin(), front.begin() + counts[rank],
                         sums.begin() + (rank == 0 ? 0 : 1 + (rank - 1) * count)));
}

// The ranks from `first` to `last`, or -1 after a join out of order.
struct RankSpan {
  int gap_before;
  int first;
  int gap_between;
  int last;
};

MPI_Datatype span_type_seen = MPI_DATATYPE_NULL;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void join_spans(void* in, void* inout, int* count, MPI_Datatype* datatype) {
  span_type_seen = *datatype;
  int size_bytes = 0;
  EXPECT_EQ(MPI_Type_size(*datatype, &size_bytes), MPI_SUCCESS);
  for (int index = 0; index < *count; ++index) {
    const RankSpan& left = static_cast<const RankSpan*>(in)[index];
    RankSpan& right = static_cast<RankSpan*>(inout)[index];
    right.first = left.last + 1 == right.first ? left.first : -1;
  }
}

TEST_P(Collectives, AnOperationOfTheProgramsGetsItsDatatypeAndTheRanksOrder) {
  const int places[] = {1, 3};
  MPI_Datatype members;
  MPI_Datatype type;
  MPI_Type_create_indexed_block(2, 1, places, MPI_INT, &members);
  MPI_Type_create_resized(members, 0, sizeof(RankSpan), &type);
  MPI_Type_commit(&type);
  MPI_Op op;
  MPI_Op_create(join_spans, 0, &op);

  constexpr int kCount = 9001;
  const Placed<RankSpan> own = to_send(std::vector<RankSpan>(kCount, {0, rank, 0, rank}));
  const Placed<RankSpan> result = to_receive(std::vector<RankSpan>(kCount, {7, 7, 7, 7}));
  const auto holds = [&](int last) {
    const RankSpan found = result.at(kCount - 1);
    return found.first == 0 && found.last == last && found.gap_before == 7 && found.gap_between == 7;
  };
  call(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, own.data(), result.data(), kCount, type, op, size / 2);
  EXPECT_TRUE(rank != size / 2 || holds(size - 1));
  call(MPI_Scan, MPI_Iscan, MPI_Scan_init, own.data(), result.data(), kCount, type, op);
  EXPECT_TRUE(holds(rank));
  EXPECT_TRUE(rank == 0 || span_type_seen == type);
  call(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, own.data(), result.data(), kCount, type, op);
  EXPECT_TRUE(holds(size - 1));
  MPI_Op_free(&op);
  MPI_Type_free(&type);
  MPI_Type_free(&members);
}

using UserOperations = WorldWithErrors;

TEST_F(UserOperations, AreQueriedAppliedLocallyAndFreed) {
  MPI_Datatype type;
  MPI_Type_contiguous(4, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Op op;
  MPI_Op_create(join_spans, 0, &op);
  int commutes = -1;
  MPI_Op_commutative(op, &commutes);
  EXPECT_EQ(commutes, 0);
  MPI_Op_commutative(MPI_SUM, &commutes);
  EXPECT_EQ(commutes, 1);
  const RankSpan left{0, 2, 0, 4};
  RankSpan right{0, 5, 0, 9};
  MPI_Reduce_local(&left, &right, 1, type, op);
  EXPECT_EQ(right.first, 2);

  // Both may go while a call uses them.
  RankSpan own{0, rank, 0, rank};
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, &own, 1, type, op, comm, &request);
  const MPI_Op freed = op;
  MPI_Op_free(&op);
  MPI_Type_free(&type);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_TRUE(own.first == 0 && own.last == size - 1 && op == MPI_OP_NULL);
  expect_error(MPI_Reduce_local(&left, &right, 1, MPI_INT, freed), MPI_ERR_OP, "op");
  op = MPI_SUM;
  expect_error(MPI_Op_free(&op), MPI_ERR_OP, "cannot be freed");
}

TEST_F(UserOperations, FloatsOf16BitsHaveThePredefinedOnes) {
  constexpr std::uint16_t kOne = 0x3c00;
  constexpr std::uint16_t kTwo = 0x4000;
  std::uint16_t value = rank < 2 ? kOne : 0;
  EXPECT_EQ(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_REAL2, MPI_SUM, comm), MPI_SUCCESS);
  EXPECT_EQ(value, size == 1 ? kOne : kTwo);
  expect_error(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_REAL2, MPI_BOR, comm), MPI_ERR_OP, "MPI_REAL2");

  std::uint16_t values[] = {rank < 2 ? kOne : std::uint16_t{0},
                            rank < 2 ? std::uint16_t{0x3f80} : std::uint16_t{0}};
  MPI_Allreduce(MPI_IN_PLACE, &values[0], 1, MPIX_C_FLOAT16, MPI_SUM, comm);
  MPI_Allreduce(MPI_IN_PLACE, &values[1], 1, MPIX_BFLOAT16, MPI_SUM, comm);
  EXPECT_THAT(values, testing::ElementsAre(value, size == 1 ? 0x3f80 : kTwo));
}

TEST_F(UserOperations, FortransWideTypesHaveThePredefinedOnes) {
  std::uint64_t integer[] = {UINT64_MAX, 0};
  EXPECT_EQ(MPI_Allreduce(MPI_IN_PLACE, integer, 1, MPI_INTEGER16, MPI_SUM, comm), MPI_SUCCESS);
  EXPECT_THAT(integer, testing::ElementsAre(UINT64_MAX - (size - 1), size - 1));

  // The upper words of 1 and 2 in IEEE's binary128.
  constexpr std::uint64_t kWideOne = 0x3fffULL << 48;
  constexpr std::uint64_t kWideTwo = 0x4000ULL << 48;
  std::uint64_t real[] = {0, kWideOne};
  MPI_Reduce_local(std::array<std::uint64_t, 2>{0, kWideOne}.data(), real, 1, MPI_REAL16, MPI_SUM);
  EXPECT_THAT(real, testing::ElementsAre(0, kWideTwo));
  std::uint64_t complex[] = {0, kWideOne, 0, kWideOne};
  MPI_Reduce_local(std::array<std::uint64_t, 4>{0, kWideOne, 0, kWideOne}.data(), complex, 1, MPI_COMPLEX32,
                   MPI_PROD);
  EXPECT_THAT(complex, testing::ElementsAre(0, 0, 0, kWideTwo));

  float pair[] = {rank == 0 ? 2.0F : 1.0F, static_cast<float>(size - rank)};
  MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2REAL, MPI_MINLOC, comm);
  EXPECT_THAT(pair, testing::ElementsAre(size == 1 ? 2 : 1, 1));
}

using CollectiveRequests = WorldWithErrors;

TEST_F(CollectiveRequests, ARequestThatWasSeenToCompleteMayBeFreed) {
  MPI_Aint any = rank == 0 ? 5 : 0;
  MPI_Request request;
  EXPECT_EQ(MPI_Iallreduce(MPI_IN_PLACE, &any, 1, MPI_AINT, MPI_LOR, comm, &request), MPI_SUCCESS);
  for (int is_done = 0; is_done == 0;) {
    MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
  }
  EXPECT_EQ(MPI_Request_free(&request), MPI_SUCCESS);
  EXPECT_NE(any, 0);
}

TEST_F(CollectiveRequests, PersistentOnesReadTheirBuffersAtEachStartInAnyOrder) {
  MPI_Datatype ends;
  MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
  MPI_Type_commit(&ends);
  int sums[3] = {};
  int spread = 0;
  MPI_Request requests[2];
  MPI_Allreduce_init(MPI_IN_PLACE, sums, 1, ends, MPI_SUM, comm, MPI_INFO_NULL, &requests[0]);
  MPI_Bcast_init(&spread, 1, MPI_INT, 0, comm, MPI_INFO_NULL, &requests[1]);
  MPI_Type_free(&ends);
  MPI_Status idle{};
  EXPECT_EQ(MPI_Wait(&requests[0], &idle), MPI_SUCCESS);  // it has never been started
  EXPECT_EQ(std::tuple(idle.MPI_SOURCE, idle.MPI_TAG, count_of(idle, MPI_INT)),
            std::tuple(MPI_ANY_SOURCE, MPI_ANY_TAG, 0));
  for (int round = 1; round <= 3; ++round) {
    std::ranges::fill(sums, round);
    spread = round + rank;
    MPI_Start(&requests[rank % 2]);
    MPI_Start(&requests[1 - rank % 2]);
    expect_error(MPI_Request_free(&requests[0]), MPI_ERR_REQUEST, "can only be completed");
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    EXPECT_THAT(sums, testing::ElementsAre(round * size, round, round * size));
    EXPECT_EQ(spread, round);
  }
  for (MPI_Request& request : requests) {
    EXPECT_EQ(MPI_Request_free(&request), MPI_SUCCESS);
  }
}

}  // namespace
}  // namespace weft::test
