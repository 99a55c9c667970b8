// Collectives with a block for each rank or neighbour.

#include "tests/mpi_shim/collective_fixture.h"

namespace weft::test {
namespace {

// Value j is `first + j * step`.
std::vector<int> progression(int count, int first, int step) {
  std::vector<int> values(count);
  for (int& value : values) {
    value = std::exchange(first, first + step);
  }
  return values;
}

// Every other int.
MPI_Datatype spaced_int() {
  MPI_Datatype type;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
  MPI_Type_commit(&type);
  return type;
}

TEST_P(Collectives, ScatterDealsBlocksAlsoInPlace) {
  for (const int count : {0, 7, block_count(70001)}) {
    const int root = count % size;
    const Placed<int> all = to_send(all_patterns(rank == root ? count : 0));
    const Placed<int> own = room_for(count);
    call(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, all.data(), count,
         rank == root ? MPI_INT : MPI_DATATYPE_NULL, rank == root && count == 7 ? MPI_IN_PLACE : own.data(),
         count, MPI_INT, root);
    EXPECT_EQ(own.read(), rank == root && count == 7 ? std::vector<int>(7) : pattern(count, rank));
  }
}

TEST_P(Collectives, AlltoallsTransposeAndInPlaceIgnoreTheirSendArguments) {
  const Placed<int> sent = to_send(progression(size, 100 * rank, 1));
  const Placed<int> table = room_for(size);
  const std::vector<int> transposed = progression(size, rank, 100);
  call(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, sent.data(), 1, MPI_INT, table.data(), 1, MPI_INT);
  EXPECT_EQ(table.read(), transposed);
  call(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, MPI_IN_PLACE, -5, MPI_DATATYPE_NULL, table.data(), 1,
       MPI_INT);
  EXPECT_EQ(table.read(), sent.read());

  const std::vector<int> ones(size, 1);
  const std::vector<int> offsets = progression(size, 0, sizeof(int));
  const std::vector<MPI_Datatype> types(size, MPI_INT);
  call(MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init, MPI_IN_PLACE, nullptr, nullptr, nullptr,
       table.data(), ones.data(), offsets.data(), types.data());
  EXPECT_EQ(table.read(), transposed);
}

TEST_P(Collectives, VaryingBlocksLandWhereTheirDisplacementsSay) {
  // Rank r has r % 3 units. Blocks lie in reverse order, in every other int.
  const int unit = block_count(30001);
  const auto count_of_rank = [&](int owner) { return owner % 3 * unit; };
  std::vector<int> counts(size);
  const std::vector<int> places = progression(size, 2 * unit * (size - 1), -2 * unit);
  std::vector<int> expected(4 * unit * size);
  for (int owner = 0; owner < size; ++owner) {
    counts[owner] = count_of_rank(owner);
    const std::vector<int> block = pattern(counts[owner], owner);
    for (int index = 0; index < counts[owner]; ++index) {
      expected[2 * (places[owner] + index)] = block[index];
    }
  }
  MPI_Datatype spaced = spaced_int();
  const int root = size / 2;
  const Placed<int> own = to_send(pattern(counts[rank], rank));
  const Placed<int> all = room_for(expected.size());
  const int* counts_at_root = rank == root ? counts.data() : nullptr;
  call(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, own.data(), counts[rank], MPI_INT, all.data(),
       counts_at_root, places.data(), spaced, root);
  EXPECT_TRUE(rank != root || all.read() == expected);
  const Placed<int> back = room_for(counts[rank]);
  call(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, all.data(), counts_at_root, places.data(), spaced,
       back.data(), counts[rank], MPI_INT, root);
  EXPECT_TRUE(back.read() == own.read());
  call(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, own.data(), counts[rank], MPI_INT, all.data(),
       counts.data(), places.data(), spaced);
  EXPECT_TRUE(all.read() == expected);

  const std::vector<int> own_counts(size, counts[rank]);
  const std::vector<int> zeros(size);
  const Placed<int> again = room_for(expected.size());
  call(MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init, own.data(), own_counts.data(), zeros.data(),
       MPI_INT, again.data(), counts.data(), places.data(), spaced);
  call(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, MPI_IN_PLACE, -1, MPI_DATATYPE_NULL,
       again.data(), counts.data(), places.data(), spaced);
  EXPECT_TRUE(again.read() == expected);
  MPI_Type_free(&spaced);
}

TEST_P(Collectives, AGridsNeighboursAreToldApartEvenInARingOfOneOrTwo) {
  const int sizes[] = {size, 1};
  const int periodic[] = {1, 0};
  MPI_Comm grid;
  MPI_Cart_create(comm, 2, sizes, periodic, 0, &grid);
  const Placed<int> sent = to_send(progression(4, 10 * rank, 1));
  const Placed<int> got = to_receive(std::vector(4, -1));
  call_on(grid, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init, sent.data(), 1,
          MPI_INT, got.data(), 1, MPI_INT);
  EXPECT_EQ(got.read(), (std::vector{10 * previous + 1, 10 * next, -1, -1}));
  call_on(grid, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init, sent.data() + 3,
          1, MPI_INT, got.data(), 1, MPI_INT);
  EXPECT_EQ(got.read(), (std::vector{10 * previous + 3, 10 * next + 3, -1, -1}));
  MPI_Comm_free(&grid);
}

TEST_P(Collectives, AGraphsRepeatedEdgesMatchInTheirOrder) {
  const int sources[] = {previous, previous};
  const int destinations[] = {next, next};
  const int counts[] = {1, 2};
  const int places[] = {2, 0};
  const MPI_Aint offsets[] = {0, sizeof(int)};
  const MPI_Datatype types[] = {MPI_INT, MPI_INT};
  MPI_Comm ring;
  MPI_Dist_graph_create_adjacent(comm, 2, sources, counts, 2, destinations, counts, MPI_INFO_NULL, 0, &ring);
  const int first = 10 * previous;
  const Placed<int> sent = to_send(progression(3, 10 * rank, 1));
  const Placed<int> got = room_for(3);
  call_on(ring, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init, sent.data(),
          counts, places, MPI_INT, got.data(), counts, places, MPI_INT);
  EXPECT_EQ(got.read(), progression(3, first, 1));
  call_on(ring, MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init,
          sent.data() + 1, 1, MPI_INT, got.data(), counts, places, MPI_INT);
  EXPECT_EQ(got.read(), std::vector(3, first + 1));
  call_on(ring, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init, sent.data(),
          counts, offsets, types, got.data(), counts, offsets, types);
  EXPECT_EQ(got.read(), progression(3, first, 1));
  MPI_Comm_free(&ring);
}

using Alltoallw = World;

// Each rank has a block for the next alone. The others have no type.
TEST_F(Alltoallw, ARequestOutlivesItsTypesAndTheirArrays) {
  for (const bool is_persistent : {false, true}) {
    const std::vector<int> places(size);
    std::vector<int> send_counts(size);
    std::vector<int> receive_counts(size);
    std::vector<MPI_Datatype> send_types(size, MPI_DATATYPE_NULL);
    std::vector<MPI_Datatype> receive_types = send_types;
    send_counts[next] = receive_counts[previous] = 2;
    send_types[next] = spaced_int();
    receive_types[previous] = MPI_INT;
    const int sent[] = {rank, -1, 7};
    int received[2] = {};
    MPI_Request request;
    const auto start = [&](auto function, auto... tail) {
      return function(sent, send_counts.data(), places.data(), send_types.data(), received,
                      receive_counts.data(), places.data(), receive_types.data(), comm, tail...);
    };
    ASSERT_EQ(
        is_persistent ? start(MPI_Alltoallw_init, MPI_INFO_NULL, &request) : start(MPI_Ialltoallw, &request),
        MPI_SUCCESS);
    MPI_Type_free(&send_types[next]);
    receive_types[previous] = MPI_DATATYPE_NULL;
    if (is_persistent) {
      MPI_Start(&request);
    }
    EXPECT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EXPECT_THAT(received, testing::ElementsAre(previous, 7));
    if (is_persistent) {
      MPI_Request_free(&request);
    }
  }
}

TEST_P(Collectives, TwoGroupsExchangeBlocksAndShares) {
  if (size < 2) {
    GTEST_SKIP() << "it takes two ranks";
  }
  // Rank 0 against all others.
  MPI_Comm side;
  MPI_Comm inter;
  MPI_Comm_split(comm, rank == 0 ? 0 : 1, 0, &side);
  MPI_Intercomm_create(side, 0, comm, rank == 0 ? 1 : 0, 0, &inter);
  const int others = size - 1;
  const Placed<int> sent = to_send(progression(others, 100 * rank, 1));
  const Placed<int> got = room_for(rank == 0 ? others : 1);
  call_on(inter, MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, sent.data(), 1, MPI_INT, got.data(), 1,
          MPI_INT);
  EXPECT_EQ(got.read(), rank == 0 ? progression(others, 100, 100) : std::vector{rank - 1});
  call_on(inter, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init,
          sent.data(), got.data(), rank == 0 ? others : 1, MPI_INT, MPI_MAX);
  EXPECT_EQ(got.read(), rank == 0 ? progression(others, 100 * others, 1) : std::vector{rank - 1});
  const int root_in_its_side = rank == others ? MPI_ROOT : MPI_PROC_NULL;
  call_on(inter, MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, sent.data(), 1, MPI_INT, got.data(), 1, MPI_INT,
          rank == 0 ? others - 1 : root_in_its_side);
  EXPECT_EQ(got.at(0), rank == 0 ? 100 * others : rank - 1);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&side);
}

using CollectiveErrors = WorldWithErrors;

TEST_F(CollectiveErrors, BadBlocksAreNamedBeforeAnythingIsSent) {
  std::vector<int> data(2 * size);
  const std::vector<int> ones(size, 1);
  const std::vector<int> negative(size, -1);
  const std::vector<int> zeros(size);
  const std::vector<MPI_Datatype> no_types(size, MPI_DATATYPE_NULL);
  int value = 0;
  expect_error(MPI_Allgatherv(&value, 1, MPI_INT, data.data(), nullptr, ones.data(), MPI_INT, comm),
               MPI_ERR_ARG, "recvcounts");
  expect_error(MPI_Allgatherv(&value, 1, MPI_INT, data.data(), negative.data(), ones.data(), MPI_INT, comm),
               MPI_ERR_COUNT, "recvcounts");
  expect_error(MPI_Allgatherv(&value, 1, MPI_INT, nullptr, ones.data(), ones.data(), MPI_INT, comm),
               MPI_ERR_BUFFER, "recvbuf");
  expect_error(MPI_Allgatherv(&value, 1, MPI_INT, data.data(), zeros.data(), ones.data(), MPI_INT, comm),
               MPI_ERR_TRUNCATE, "sends itself 4 bytes");
  expect_error(MPI_Alltoall(data.data(), 1, MPI_INT, data.data(), 1, MPI_INT, comm), MPI_ERR_BUFFER,
               "overlaps");
  expect_error(MPI_Alltoallv(data.data(), ones.data(), zeros.data(), MPI_INT, data.data(), ones.data(),
                             zeros.data(), MPI_INT, comm),
               MPI_ERR_BUFFER, "overlaps");
  expect_error(MPI_Exscan(&value, &value, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, "overlaps");
  expect_error(MPI_Reduce_scatter(data.data(), &value, negative.data(), MPI_INT, MPI_SUM, comm),
               MPI_ERR_COUNT, "recvcounts");
  expect_error(MPI_Neighbor_alltoall(&value, 1, MPI_INT, data.data(), 1, MPI_INT, comm), MPI_ERR_TOPOLOGY,
               "no topology");
  EXPECT_EQ(MPI_Alltoallw(nullptr, zeros.data(), zeros.data(), no_types.data(), nullptr, zeros.data(),
                          zeros.data(), no_types.data(), comm),
            MPI_SUCCESS);
}

TEST_F(CollectiveErrors, ABlockThatIsTooLongIsNotWritten) {
  const std::vector<int> counts = progression(size, 2, 0);
  const std::vector<int> places = progression(size, 0, 3);
  std::vector<int> all(3 * size);
  const int own[] = {1, 1, 1};
  const int code = MPI_Gatherv(own, rank == 0 ? 2 : 3, MPI_INT, all.data(), counts.data(), places.data(),
                               MPI_INT, 0, comm);
  if (rank == 0 && size > 1) {
    expect_error(code, MPI_ERR_NOT_SAME, "ranks disagree");
  }
  EXPECT_EQ(all.back(), 0);
}

}  // namespace
}  // namespace weft::test
