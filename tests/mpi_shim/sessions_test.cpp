// Sessions beside the world model, and ports.

#include <sys/socket.h>
#include <unistd.h>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

class Sessions : public WorldWithErrors {
 protected:
  Sessions() {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_SINGLE");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
  }
  ~Sessions() override { EXPECT_EQ(MPI_Session_finalize(&session), MPI_SUCCESS); }

  MPI_Comm comm_of(const char* set) const {
    MPI_Group group;
    MPI_Comm made = MPI_COMM_NULL;
    EXPECT_EQ(MPI_Group_from_session_pset(session, set, &group), MPI_SUCCESS);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
    MPI_Group_free(&group);
    return made;
  }

  MPI_Session session = MPI_SESSION_NULL;
};

TEST_F(Sessions, EachProcessSetGivesACommunicator) {
  int sets = 0;
  MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
  ASSERT_EQ(sets, 2);
  for (int set = 0; set < sets; ++set) {
    char name[MPI_MAX_PSET_NAME_LEN];
    int length = sizeof name;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, set, &length, name);
    MPI_Info info;
    MPI_Session_get_pset_info(session, name, &info);
    MPI_Comm made = comm_of(name);
    EXPECT_EQ(comparison(made, set == 0 ? comm : MPI_COMM_SELF), MPI_CONGRUENT);
    EXPECT_EQ(value_in(info, "mpi_size"), std::to_string(sum_over(made, 1)));
    MPI_Info_free(&info);
    EXPECT_EQ(MPI_Comm_disconnect(&made), MPI_SUCCESS);
  }
  MPI_Group group;
  expect_error(MPI_Group_from_session_pset(session, "mpi://ALL", &group), MPI_ERR_ARG, "mpi://ALL");
  expect_error(MPI_Session_get_num_psets(MPI_SESSION_NULL, MPI_INFO_NULL, &sets), MPI_ERR_SESSION,
               "MPI_SESSION_NULL");
}

TEST_F(Sessions, ABufferServesAllThatDerivesFromItsSession) {
  MPI_Comm parent = comm_of("mpi://SELF");
  MPI_Comm child;
  MPI_Comm_split(parent, 0, 0, &child);
  char buffer[1024];
  int value = 0;
  MPI_Session_attach_buffer(session, buffer, sizeof buffer);
  expect_error(MPI_Bsend(&rank, 1, MPI_INT, rank, 0, comm), MPI_ERR_BUFFER, "no buffer");
  EXPECT_EQ(MPI_Bsend(&size, 1, MPI_INT, 0, 0, child), MPI_SUCCESS);
  MPI_Recv(&value, 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
  EXPECT_EQ(value, size);
  MPI_Comm_free(&child);
  MPI_Comm_free(&parent);
}

TEST_F(Sessions, AHandlerGetsTheProgramsHandle) {
  static std::vector<MPI_Session> owners;
  struct Noting {
    static void handle(MPI_Session* owner, int* /*code*/, ...) { owners.push_back(*owner); }
  };
  owners.clear();
  MPI_Errhandler handler;
  MPI_Session_create_errhandler(Noting::handle, &handler);
  MPI_Session_set_errhandler(session, handler);
  EXPECT_EQ(MPI_Session_init(MPI_INFO_NULL, handler, nullptr), MPI_ERR_ARG);
  MPI_Errhandler_free(&handler);
  MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
  MPI_Group group;
  MPI_Group part;
  MPI_Group_from_session_pset(session, "mpi://SELF", &group);
  EXPECT_EQ(MPI_Group_incl(group, 1, &size, &part), MPI_ERR_RANK);
  MPI_Group_free(&group);
  EXPECT_THAT(owners, testing::ElementsAre(MPI_SESSION_NULL, session, session));
}

using Ports = WorldWithErrors;

TEST_F(Ports, TwoGroupsMeetAtAPublishedName) {
  if (size == 1) {
    GTEST_SKIP() << "it takes two ranks";
  }
  const std::string service = "a b=c\n" + std::to_string(size);
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm side;
  MPI_Comm both;
  MPI_Comm_split(comm, rank % 2, rank, &side);
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    EXPECT_EQ(MPI_Publish_name(service.c_str(), MPI_INFO_NULL, port), MPI_SUCCESS);
  }
  MPI_Barrier(comm);
  EXPECT_EQ(MPI_Lookup_name(service.c_str(), MPI_INFO_NULL, port), MPI_SUCCESS);
  ASSERT_EQ((rank % 2 == 0 ? MPI_Comm_accept : MPI_Comm_connect)(rank < 2 ? port : nullptr, MPI_INFO_NULL, 0,
                                                                 side, &both),
            MPI_SUCCESS);
  EXPECT_EQ(sum_over(both, 1), size - size_of(side));
  MPI_Comm_disconnect(&both);

  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "timeout", "0");
  expect_error(MPI_Comm_connect(port, hints, 0, side, &both), MPI_ERR_PORT, "within 0 s");
  expect_error(MPI_Comm_connect("host:27", hints, 0, side, &both), MPI_ERR_PORT, "host:27");
  MPI_Info_free(&hints);
  MPI_Barrier(comm);
  if (rank == 0) {
    EXPECT_EQ(MPI_Unpublish_name(service.c_str(), MPI_INFO_NULL, port), MPI_SUCCESS);
    expect_error(MPI_Lookup_name(service.c_str(), MPI_INFO_NULL, port), MPI_ERR_NAME, "not published");
    EXPECT_EQ(MPI_Close_port(port), MPI_SUCCESS);
    expect_error(MPI_Close_port(port), MPI_ERR_PORT, "not open");
  }
  MPI_Comm_free(&side);
}

TEST_F(Ports, ADisconnectWaitsForFreedRequests) {
  constexpr int kCount = 300'000;
  const std::vector<int> sent = pattern(kCount, rank);
  std::vector<int> received(kCount);
  MPI_Comm parting;
  MPI_Request request;
  MPI_Comm_dup(comm, &parting);
  MPI_Irecv(received.data(), kCount, MPI_INT, previous, 0, parting, &request);
  MPI_Request_free(&request);
  MPI_Isend(sent.data(), kCount, MPI_INT, next, 0, parting, &request);
  MPI_Request_free(&request);
  EXPECT_EQ(MPI_Comm_disconnect(&parting), MPI_SUCCESS);
  EXPECT_EQ(received, pattern(kCount, previous));
}

TEST_F(Ports, AJoinRefusesAStranger) {
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  const char noise[64] = "GET /";
  ASSERT_EQ(write(ends[1], noise, sizeof noise), 64);
  MPI_Comm joined;
  expect_error(MPI_Comm_join(ends[0], &joined), MPI_ERR_OTHER, "not another process");
  close(ends[0]);
  close(ends[1]);
}

}  // namespace
}  // namespace weft::test
