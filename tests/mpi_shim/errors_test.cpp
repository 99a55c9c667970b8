#include <cstdint>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

class Errors : public WorldWithErrors {
 protected:
  int values[4] = {};
  int results[4] = {};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
};

TEST_F(Errors, ABadRankOrTagIsNamedWithItsValue) {
  expect_error(MPI_Send(values, 1, MPI_INT, size, 0, comm), MPI_ERR_RANK,
               "MPI_Send: dest is " + std::to_string(size));
  expect_error(MPI_Isend(values, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request), MPI_ERR_RANK,
               "dest is MPI_ANY_SOURCE");
  expect_error(MPI_Recv(values, 1, MPI_INT, -77, 0, comm, &status), MPI_ERR_RANK, "source is -77");
  expect_error(MPI_Probe(size, 0, comm, &status), MPI_ERR_RANK, "MPI_Probe: source is");
  expect_error(MPI_Send(values, 1, MPI_INT, 0, MPI_ANY_TAG, comm), MPI_ERR_TAG, "tag is MPI_ANY_TAG");
  expect_error(MPI_Sendrecv_replace(values, 1, MPI_INT, 0, 0, 0, -9, comm, &status), MPI_ERR_TAG,
               "recvtag is -9");
  expect_error(MPI_Bcast(values, 1, MPI_INT, size, comm), MPI_ERR_ROOT, "root is " + std::to_string(size));
  expect_error(MPI_Reduce(values, results, 1, MPI_INT, MPI_SUM, MPI_PROC_NULL, comm), MPI_ERR_ROOT,
               "root is MPI_PROC_NULL");
  EXPECT_EQ(request, MPI_REQUEST_NULL);
}

TEST_F(Errors, ACountMayBeNeitherNegativeNorOverflow) {
  expect_error(MPI_Send(values, -1, MPI_INT, 0, 0, comm), MPI_ERR_COUNT, "count is -1");
  expect_error(MPI_Allreduce(values, results, -5, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT, "count is -5");
  expect_error(MPI_Allgather(values, 1, MPI_INT, results, -2, MPI_INT, comm), MPI_ERR_COUNT,
               "recvcount is -2");
  expect_error(MPI_Send_c(values, INT64_MAX / 2, MPI_INT, 0, 0, comm), MPI_ERR_COUNT, "overflows");
  expect_error(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT, "count is -1");
  expect_error(MPI_Allgather(values, 2, MPI_INT, results, 1, MPI_INT, comm), MPI_ERR_TRUNCATE,
               "sends itself 8 bytes");
}

TEST_F(Errors, ABadTypeOrOperationIsNamed) {
  expect_error(MPI_Send(values, 1, MPI_DATATYPE_NULL, 0, 0, comm), MPI_ERR_TYPE,
               "datatype is MPI_DATATYPE_NULL");
  expect_error(MPI_Bcast(values, 1, MPI_Type_fromint(0x1234567), 0, comm), MPI_ERR_TYPE,
               "datatype is 0x1234567");
  expect_error(MPI_Allreduce(values, results, 1, MPI_INT, MPI_OP_NULL, comm), MPI_ERR_OP,
               "op is MPI_OP_NULL");
  expect_error(MPI_Allreduce(values, results, 1, MPI_INT, MPI_REPLACE, comm), MPI_ERR_OP,
               "op is MPI_REPLACE");
  expect_error(MPI_Allreduce(values, results, 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP,
               "op is MPI_BAND, which is not defined for the datatype MPI_FLOAT");
  expect_error(MPI_Reduce(values, results, 1, MPI_INT, MPI_MAXLOC, 0, comm), MPI_ERR_OP, "MPI_MAXLOC");
  expect_error(MPI_Allreduce(values, results, 1, MPI_C_COMPLEX, MPI_MAX, comm), MPI_ERR_OP, "MPI_MAX");
  expect_error(MPI_Allreduce(values, results, 1, MPI_COMPLEX4, MPI_SUM, comm), MPI_ERR_UNSUPPORTED_OPERATION,
               "MPI_COMPLEX4");
}

TEST_F(Errors, ANullPointerIsRefusedUnlessTheCountIsZero) {
  expect_error(MPI_Send(nullptr, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER, "buf is a null pointer");
  expect_error(MPI_Allreduce(nullptr, results, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER,
               "sendbuf is a null");
  expect_error(MPI_Allreduce(values, nullptr, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER,
               "recvbuf is a null");
  expect_error(MPI_Comm_rank(comm, nullptr), MPI_ERR_ARG, "rank is a null pointer");
  expect_error(MPI_Irecv(values, 1, MPI_INT, 0, 0, comm, nullptr), MPI_ERR_ARG, "request is a null pointer");
  expect_error(MPI_Waitall(1, nullptr, MPI_STATUSES_IGNORE), MPI_ERR_ARG, "array_of_requests is a null");
  expect_error(MPI_Comm_free(nullptr), MPI_ERR_ARG, "comm is a null pointer");
  expect_error(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, results), MPI_ERR_ARG,
               "status is MPI_STATUS_IGNORE");
  EXPECT_EQ(MPI_Allreduce(nullptr, nullptr, 0, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
  EXPECT_EQ(MPI_Waitall(0, nullptr, MPI_STATUSES_IGNORE), MPI_SUCCESS);
}

TEST_F(Errors, BuffersMayNotOverlap) {
  expect_error(MPI_Allreduce(values, values, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, "overlaps recvbuf");
  expect_error(MPI_Allreduce(values, values + 1, 2, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, "MPI_IN_PLACE");
  expect_error(MPI_Allreduce(values, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER,
               "recvbuf is MPI_IN_PLACE");
  expect_error(MPI_Sendrecv(values, 1, MPI_INT, 0, 0, values, 1, MPI_INT, 0, 0, comm, &status),
               MPI_ERR_BUFFER, "use MPI_Sendrecv_replace");
  EXPECT_EQ(MPI_Allreduce(values, values + 2, 2, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
}

TEST_F(Errors, AFreedHandleIsRefusedEvenAfterItsSlotIsReused) {
  MPI_Comm copy;
  MPI_Comm_dup(comm, &copy);
  MPI_Comm stale_comm = copy;
  MPI_Comm_free(&copy);
  MPI_Comm_dup(comm, &copy);
  expect_error(MPI_Barrier(stale_comm), MPI_ERR_COMM, "which was freed");
  MPI_Comm_free(&copy);

  MPI_Irecv(values, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
  MPI_Request stale[] = {MPI_REQUEST_NULL, request};
  MPI_Wait(&request, &status);
  MPI_Irecv(values, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
  expect_error(MPI_Wait(&stale[1], &status), MPI_ERR_REQUEST, "which was freed");
  expect_error(MPI_Waitall(2, stale, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST, "array_of_requests[1] is 0x7");

  MPI_Request twice[] = {request, request};
  expect_error(MPI_Waitall(2, twice, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST, "array_of_requests[1]");
}

TEST_F(Errors, AWildOrMisplacedHandleIsRefused) {
  MPI_Request wild = MPI_Request_fromint(0xbadbad);
  MPI_Comm world = MPI_COMM_WORLD;
  expect_error(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM, "comm is MPI_COMM_NULL");
  expect_error(MPI_Barrier(MPI_Comm_fromint(0xbadbad)), MPI_ERR_COMM,
               "comm is 0xbadbad, which is not a comm");
  expect_error(MPI_Barrier(MPI_Comm{}), MPI_ERR_COMM, "which is not a communicator");
  expect_error(MPI_Test(&wild, results, &status), MPI_ERR_REQUEST, "request is 0xbadbad");
  expect_error(MPI_Cancel(&request), MPI_ERR_REQUEST, "request is MPI_REQUEST_NULL");
  expect_error(MPI_Group_size(MPI_GROUP_NULL, results), MPI_ERR_GROUP, "group is MPI_GROUP_NULL");
  expect_error(MPI_Info_get_nkeys(MPI_INFO_NULL, results), MPI_ERR_INFO, "info is MPI_INFO_NULL");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  expect_error(MPI_Comm_free(&world), MPI_ERR_COMM, "comm is MPI_COMM_WORLD");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);

  MPI_Ibarrier(comm, &request);
  expect_error(MPI_Request_free(&request), MPI_ERR_REQUEST, "collective");
  MPI_Wait(&request, &status);
}

TEST_F(Errors, OtherBadArgumentsAreNamed) {
  const int twice[] = {0, 0};
  void* memory = nullptr;
  MPI_Comm made;
  MPI_Group group;
  MPI_Group subset;
  MPI_Comm_group(comm, &group);
  expect_error(MPI_Group_incl(group, 2, twice, &subset), MPI_ERR_RANK,
               "ranks[1] is 0, which is listed twice");
  expect_error(MPI_Group_excl(group, 1, &size, &subset), MPI_ERR_RANK, "ranks[0] is");
  if (size > 1) {
    expect_error(MPI_Comm_create(MPI_COMM_SELF, group, &made), MPI_ERR_GROUP, "which is not in comm");
  }
  MPI_Group_free(&group);
  expect_error(MPI_Comm_split(comm, -4, 0, &made), MPI_ERR_ARG, "color is -4");
  expect_error(MPI_Comm_get_attr(comm, 4321, &memory, results), MPI_ERR_KEYVAL, "keyval is 4321");
  expect_error(MPI_Alloc_mem(-1, MPI_INFO_NULL, &memory), MPI_ERR_ARG, "size is -1");
  expect_error(MPI_Free_mem(values), MPI_ERR_BASE, "did not come from MPI_Alloc_mem");
  expect_error(MPI_Error_class(-1, results), MPI_ERR_ARG, "errorcode is -1");
  expect_error(MPI_Init(nullptr, nullptr), MPI_ERR_OTHER, "already initialized");
}

TEST_F(Errors, ATruncatedReceiveKeepsWhatFitsAndFillsTheStatus) {
  for (const int count : {2, 70001}) {
    const std::vector<int> sent = pattern(count, rank);
    std::vector<int> received(count, -1);
    MPI_Isend(sent.data(), count, MPI_INT, next, 3, comm, &request);
    expect_error(MPI_Recv(received.data(), count - 1, MPI_INT, previous, MPI_ANY_TAG, comm, &status),
                 MPI_ERR_TRUNCATE, "MPI_Recv");
    EXPECT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EXPECT_EQ(status.MPI_TAG, 3);
    EXPECT_EQ(received.front(), previous * 1000);
    EXPECT_EQ(received.back(), -1);
  }
}

TEST_F(Errors, WaitallPutsEachOutcomeInItsStatus) {
  MPI_Request requests[3];
  MPI_Status statuses[3];
  MPI_Irecv(results, 1, MPI_INT, previous, 0, comm, &requests[0]);
  MPI_Irecv(results + 1, 2, MPI_INT, previous, 0, comm, &requests[1]);
  MPI_Isend(values, 2, MPI_INT, next, 0, comm, &requests[2]);
  MPI_Send(values, 2, MPI_INT, next, 0, comm);
  // The handler is that of the requests' communicator.
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
  expect_error(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS, "array_of_requests[0]");
  expect_error(statuses[0].MPI_ERROR, MPI_ERR_TRUNCATE, "bytes");
  EXPECT_EQ(statuses[1].MPI_ERROR, MPI_SUCCESS);
  EXPECT_EQ(statuses[2].MPI_ERROR, MPI_SUCCESS);
  EXPECT_THAT(requests, testing::Each(MPI_REQUEST_NULL));
}

TEST_F(Errors, TheClassesOfADeathAreTheirOwnClasses) {
  for (const int code : {MPI_ERR_PROC_ABORTED, MPIX_ERR_PROC_FAILED, MPIX_ERR_REVOKED}) {
    int error_class = -1;
    MPI_Error_class(code, &error_class);
    EXPECT_EQ(error_class, code);
  }
}

TEST_F(Errors, ANewCommunicatorInheritsTheHandler) {
  MPI_Comm part;
  MPI_Errhandler handler;
  MPI_Comm_split(comm, 0, 0, &part);
  MPI_Comm_get_errhandler(part, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_RETURN);
  MPI_Errhandler_free(&handler);
  EXPECT_EQ(handler, MPI_ERRHANDLER_NULL);
  EXPECT_NE(MPI_Comm_set_errhandler(part, handler), MPI_SUCCESS);
  MPI_Comm_free(&part);
}

TEST_F(Errors, WorldsHandlerServesProgramsThatSetNoOther) {
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  expect_error(MPI_Type_size(MPI_DATATYPE_NULL, results), MPI_ERR_TYPE, "MPI_Type_size");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

}  // namespace
}  // namespace weft::test
