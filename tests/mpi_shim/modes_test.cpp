// Buffered, persistent, matched and partitioned transfers.

#include <algorithm>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

constexpr int kLarge = 70001;  // ints that are never sent eagerly
constexpr int kLargeBytes = kLarge * sizeof(int);

class Modes : public WorldWithErrors {
 protected:
  void expect_message(int source, int tag, const std::vector<int>& expected) {
    const Placed<int> received = room_for(expected.size());
    MPI_Recv(received.data(), static_cast<int>(received.size()), MPI_INT, source, tag, comm, &status);
    EXPECT_EQ(received.read(), expected);
  }

  bool is_done(MPI_Request polled) {
    int flag = 0;
    MPI_Request_get_status(polled, &flag, MPI_STATUS_IGNORE);
    return flag != 0;
  }

  bool was_cancelled() const {
    int flag = 0;
    MPI_Test_cancelled(&status, &flag);
    return flag != 0;
  }

  // `count` ints, with a gap after each.
  static MPI_Datatype spaced_ints(int count) {
    MPI_Datatype spaced;
    MPI_Datatype several;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_contiguous(count, spaced, &several);
    MPI_Type_commit(&several);
    MPI_Type_free(&spaced);
    return several;
  }

  static std::vector<int> with_gaps(const std::vector<int>& values) {
    std::vector<int> spread(2 * values.size(), -1);
    for (std::size_t index = 0; index < values.size(); ++index) {
      spread[2 * index] = values[index];
    }
    return spread;
  }

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Request requests[2] = {};
  MPI_Status status{};
  MPI_Status statuses[2] = {};
  void* detached = nullptr;
  int detached_bytes = -1;
};

TEST_F(Modes, ABufferedSendReturnsBeforeItsReceiveAndKeepsItsOwnCopy) {
  std::vector<char> space(2 * (kLargeBytes + MPI_BSEND_OVERHEAD));
  MPI_Datatype spaced = spaced_ints(kLarge);
  MPI_Buffer_attach(space.data(), static_cast<int>(space.size()));
  EXPECT_EQ(MPI_Bsend(to_send(pattern(kLarge, rank)).data(), kLarge, MPI_INT, next, 0, comm), MPI_SUCCESS);
  MPI_Ibsend(to_send(with_gaps(pattern(kLarge, rank + 1))).data(), 1, spaced, next, 0, comm, &request);
  MPI_Type_free(&spaced);
  EXPECT_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);
  MPI_Barrier(comm);
  expect_message(previous, 0, pattern(kLarge, previous));
  expect_message(previous, 0, pattern(kLarge, previous + 1));
  MPI_Buffer_detach(&detached, &detached_bytes);
  EXPECT_EQ(detached, space.data());
  EXPECT_EQ(detached_bytes, std::ssize(space));
}

TEST_F(Modes, ABufferedSendNeedsRoomAndGetsItBackOnceAMessageHasLeft) {
  const Placed<int> sent = to_send(pattern(kLarge, rank));
  std::vector<char> space(kLargeBytes + MPI_BSEND_OVERHEAD);
  const auto send = [&] { return MPI_Bsend(sent.data(), kLarge, MPI_INT, rank, 0, comm); };
  expect_error(send(), MPI_ERR_BUFFER, "no buffer is attached");
  expect_error(MPI_Buffer_attach(space.data(), -1), MPI_ERR_ARG, "size is -1");
  MPI_Comm_attach_buffer(comm, space.data(), static_cast<int>(space.size()));
  expect_error(MPI_Comm_attach_buffer(comm, space.data(), 1), MPI_ERR_BUFFER, "still attached");
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(send(), MPI_SUCCESS);
    expect_error(send(), MPI_ERR_BUFFER, "earlier messages still use " + std::to_string(kLargeBytes));
    expect_message(rank, 0, sent.read());
    MPI_Comm_flush_buffer(comm);
  }
  MPI_Comm_detach_buffer(comm, &detached, &detached_bytes);
  expect_error(send(), MPI_ERR_BUFFER, "no buffer is attached");
}

#ifdef MPI_BUFFER_AUTOMATIC
TEST_F(Modes, AFlushWaitsOnlyForEarlierMessages) {
  const Placed<int> sent = to_send(pattern(kLarge, rank));
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  MPI_Bsend(sent.data(), kLarge, MPI_INT, rank, 0, comm);
  MPI_Buffer_iflush(&request);
  MPI_Bsend(sent.data(), kLarge, MPI_INT, rank, 1, comm);
  EXPECT_FALSE(is_done(request));
  expect_message(rank, 0, sent.read());
  EXPECT_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);
  expect_message(rank, 1, sent.read());
  MPI_Buffer_detach(&detached, &detached_bytes);
  EXPECT_EQ(detached, MPI_BUFFER_AUTOMATIC);
}
#endif

TEST_F(Modes, PersistentRequestsOfEveryModeRepeatAndOutliveTheirType) {
  std::vector<char> space(3 * (kLargeBytes + MPI_BSEND_OVERHEAD));
  MPI_Buffer_attach(space.data(), static_cast<int>(space.size()));
  for (const auto send_init : {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init}) {
    for (const int count : {3, kLarge}) {
      const Placed<int> sent = to_send(std::vector<int>(count));
      const Placed<int> received = to_receive(std::vector<int>(2 * sent.size(), -1));
      MPI_Datatype spaced = spaced_ints(count);
      MPI_Recv_init(received.data(), 1, spaced, previous, MPI_ANY_TAG, comm, &requests[0]);
      send_init(sent.data(), count, MPI_INT, next, 4, comm, &requests[1]);
      MPI_Type_free(&spaced);
      for (int round = 0; round < 2; ++round) {
        sent.write(pattern(count, rank + round));
        MPI_Start(&requests[0]);
        MPI_Barrier(comm);  // for the ready mode
        MPI_Startall(1, &requests[1]);
        EXPECT_EQ(MPI_Waitall(2, requests, statuses), MPI_SUCCESS);
        EXPECT_EQ(received.read(), with_gaps(pattern(count, previous + round)));
        EXPECT_EQ(statuses[0].MPI_TAG, 4);
      }
      MPI_Request_free(&requests[0]);
      MPI_Request_free(&requests[1]);
      MPI_Buffer_flush();
    }
  }
  MPI_Buffer_detach(&detached, &detached_bytes);
}

TEST_F(Modes, AnIdlePersistentRequestIsLikeANullOneButKeepsItsHandle) {
  int index = 0;
  int count = 0;
  MPI_Recv_init(nullptr, 0, MPI_INT, previous, 3, comm, &request);
  MPI_Request original = request;
  MPI_Wait(&request, &statuses[0]);
  MPI_Waitall(1, &request, &statuses[1]);
  for (const MPI_Status& each : statuses) {
    EXPECT_EQ(each.MPI_SOURCE, MPI_ANY_SOURCE);
    EXPECT_EQ(each.MPI_TAG, MPI_ANY_TAG);
  }
  MPI_Waitany(1, &request, &index, &status);
  EXPECT_EQ(index, MPI_UNDEFINED);
  MPI_Waitsome(1, &request, &count, &index, &status);
  EXPECT_EQ(count, MPI_UNDEFINED);
  EXPECT_EQ(request, original);

  MPI_Start(&request);
  expect_error(MPI_Start(&request), MPI_ERR_REQUEST, "has been started");
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  EXPECT_TRUE(was_cancelled());
  MPI_Request_free(&request);

  MPI_Irecv(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
  expect_error(MPI_Startall(1, &request), MPI_ERR_REQUEST, "array_of_requests[0] is not persistent");
  MPI_Wait(&request, &status);
}

TEST_F(Modes, APersistentRequestSurvivesAFailure) {
  const Placed<int> sent = to_send<int>({1, 2});
  const Placed<int> received = room_for(1);
  MPI_Recv_init(received.data(), 1, MPI_INT, previous, 0, comm, &request);
  MPI_Start(&request);
  MPI_Send(sent.data(), 2, MPI_INT, next, 0, comm);
  EXPECT_EQ(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
  EXPECT_EQ(status.MPI_ERROR, MPI_ERR_TRUNCATE);
  EXPECT_EQ(MPI_Start(&request), MPI_SUCCESS);
  MPI_Send(sent.data() + 1, 1, MPI_INT, next, 0, comm);
  EXPECT_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);
  EXPECT_EQ(received.at(0), 2);
  MPI_Request_free(&request);
}

TEST_F(Modes, IsendrecvShiftsARing) {
  for (const int count : kCounts) {
    const Placed<int> sent = to_send(pattern(count, rank));
    const Placed<int> values = to_receive(with_gaps(sent.read()));
    MPI_Datatype spaced = spaced_ints(count);
    MPI_Isendrecv(sent.data(), count, MPI_INT, next, 1, values.data(), 1, spaced, previous, 1, comm,
                  &request);
    MPI_Wait(&request, &status);
    EXPECT_EQ(values.read(), with_gaps(pattern(count, previous)));
    MPI_Isendrecv_replace(values.data(), 1, spaced, previous, 2, next, 2, comm, &request);
    MPI_Type_free(&spaced);
    MPI_Wait(&request, &status);
    EXPECT_EQ(values.read(), with_gaps(sent.read()));
    EXPECT_EQ(status.MPI_SOURCE, next);
    EXPECT_EQ(count_of(status, MPI_INT), count);
  }
}

TEST_F(Modes, AMatchedProbeTakesItsMessageOutOfMatching) {
  for (const int count : {1, kLarge}) {
    const Placed<int> first = to_send(pattern(count, rank));
    const Placed<int> second = to_send(pattern(count, rank + 1));
    const Placed<int> received = room_for(count);
    MPI_Message messages[2];
    MPI_Isend(first.data(), count, MPI_INT, next, 6, comm, &requests[0]);
    MPI_Isend(second.data(), count, MPI_INT, next, 6, comm, &requests[1]);
    MPI_Mprobe(previous, MPI_ANY_TAG, comm, &messages[0], &status);
    EXPECT_EQ(count_of(status, MPI_INT), count);
    for (int flag = 0; flag == 0;) {
      MPI_Improbe(MPI_ANY_SOURCE, 6, comm, &flag, &messages[1], &status);
    }
    MPI_Mrecv(received.data(), count, MPI_INT, &messages[1], &status);
    EXPECT_EQ(received.read(), pattern(count, previous + 1));
    MPI_Imrecv(received.data(), count, MPI_INT, &messages[0], &request);
    MPI_Wait(&request, &status);
    EXPECT_EQ(received.read(), pattern(count, previous));
    EXPECT_EQ(status.MPI_SOURCE, previous);
    EXPECT_THAT(messages, testing::Each(MPI_MESSAGE_NULL));
    MPI_Waitall(2, requests, statuses);
  }
}

TEST_F(Modes, AMessageHandleServesOnce) {
  MPI_Message message;
  MPI_Mprobe(MPI_PROC_NULL, 0, comm, &message, &status);
  EXPECT_EQ(message, MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(nullptr, 0, MPI_INT, &message, &status);
  EXPECT_EQ(status.MPI_SOURCE, MPI_PROC_NULL);
  expect_error(MPI_Mrecv(nullptr, 0, MPI_INT, &message, &status), MPI_ERR_REQUEST, "MPI_MESSAGE_NULL");

  MPI_Send(&rank, 1, MPI_INT, rank, 0, comm);
  MPI_Mprobe(rank, 0, comm, &message, &status);
  MPI_Message stale = message;
  expect_error(MPI_Mrecv(nullptr, 0, MPI_INT, &message, &status), MPI_ERR_TRUNCATE, "MPI_Mrecv");
  expect_error(MPI_Mrecv(nullptr, 0, MPI_INT, &stale, &status), MPI_ERR_REQUEST, "which was freed");
}

TEST_F(Modes, ASendThatNoReceiveHasMatchedCanBeCancelled) {
  MPI_Issend(&size, 1, MPI_INT, next, 0, comm, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  EXPECT_TRUE(was_cancelled());
  MPI_Barrier(comm);
  MPI_Send(&rank, 1, MPI_INT, next, 0, comm);
  expect_message(previous, 0, {previous});

  MPI_Issend(nullptr, 0, MPI_DATATYPE_NULL, rank, 1, comm, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  EXPECT_TRUE(was_cancelled());
}

TEST_F(Modes, PartitionsMayBeCutDifferentlyOnEachSideAndBeReadyInAnyOrder) {
  constexpr int kSent = 6;
  constexpr int kReceived = 4;
  for (const int unit : {0, 1, 3, 9001}) {
    const int total = 12 * unit;
    const Placed<int> sent = to_send(std::vector<int>(2 * static_cast<std::size_t>(total)));
    const Placed<int> received = to_receive(std::vector<int>(sent.size(), -1));
    MPI_Datatype one = spaced_ints(1);
    MPI_Datatype three = spaced_ints(3);
    MPI_Psend_init(sent.data(), kSent, 2 * unit, one, next, 7, comm, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(received.data(), kReceived, unit, three, previous, 7, comm, MPI_INFO_NULL, &requests[1]);
    MPI_Type_free(&one);
    MPI_Type_free(&three);
    for (int round = 0; round < 2; ++round) {
      const int last[] = {5, 4};
      sent.write(with_gaps(pattern(total, rank + round)));
      MPI_Startall(2, requests);
      MPI_Pready_list(2, last, requests[0]);
      for (int flag = 0; flag == 0;) {
        MPI_Parrived(requests[1], kReceived - 1, &flag);
      }
      const std::vector<int> expected = with_gaps(pattern(total, previous + round));
      const std::vector<int> last_partition(expected.end() - total / 2, expected.end());
      EXPECT_EQ(received.read(expected.size() - last_partition.size()), last_partition);
      int first_has_arrived = 1;
      MPI_Parrived(requests[1], 0, &first_has_arrived);
      EXPECT_EQ(first_has_arrived, 0);
      EXPECT_FALSE(is_done(requests[0]));
      MPI_Barrier(comm);
      MPI_Pready_range(1, 3, requests[0]);
      MPI_Pready(0, requests[0]);
      EXPECT_EQ(MPI_Waitall(2, requests, statuses), MPI_SUCCESS);
      EXPECT_EQ(received.read(), expected);
      EXPECT_EQ(count_of(statuses[1], MPI_INT), total);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
  }
}

TEST_F(Modes, PartitionedRequestsPairInTheOrderInWhichTheyWereMade) {
  const int sent[] = {1, 2};
  int received[2] = {};
  MPI_Request receives[2];
  for (int pair = 0; pair < 2; ++pair) {
    MPI_Psend_init(&sent[pair], 1, 1, MPI_INT, next, 0, comm, MPI_INFO_NULL, &requests[pair]);
    MPI_Precv_init(&received[pair], 1, 1, MPI_INT, previous, 0, comm, MPI_INFO_NULL, &receives[pair]);
  }
  MPI_Send(&rank, 1, MPI_INT, next, 0, comm);
  MPI_Startall(2, receives);
  for (const int pair : {1, 0}) {
    MPI_Start(&requests[pair]);
    MPI_Pready(0, requests[pair]);
    MPI_Wait(&requests[pair], &status);
  }
  MPI_Waitall(2, receives, statuses);
  EXPECT_THAT(received, testing::ElementsAre(1, 2));
  expect_message(MPI_ANY_SOURCE, MPI_ANY_TAG, {previous});
  for (MPI_Request each : {requests[0], requests[1], receives[0], receives[1]}) {
    MPI_Request_free(&each);
  }
}

TEST_F(Modes, MisuseOfPartitionsIsNamed) {
  const int sent[2] = {};
  int received = 0;
  expect_error(MPI_Precv_init(&received, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_INFO_NULL, &request),
               MPI_ERR_RANK, "source is MPI_ANY_SOURCE");
  expect_error(MPI_Psend_init(sent, 4, INT64_MAX / 2, MPI_INT, 0, 0, comm, MPI_INFO_NULL, &request),
               MPI_ERR_COUNT, "overflows");
  MPI_Psend_init(sent, 2, 1, MPI_INT, rank, 0, comm, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(&received, 1, 1, MPI_INT, rank, 0, comm, MPI_INFO_NULL, &requests[1]);
  expect_error(MPI_Pready(0, requests[0]), MPI_ERR_REQUEST, "has not been started");
  MPI_Startall(2, requests);
  expect_error(MPI_Pready(0, requests[1]), MPI_ERR_REQUEST, "did not come from MPI_Psend_init");
  expect_error(MPI_Pready_range(0, 2, requests[0]), MPI_ERR_ARG, "partition_high is 2");
  expect_error(MPI_Parrived(requests[1], -1, &received), MPI_ERR_ARG, "partition is -1");
  expect_error(MPI_Request_free(&requests[0]), MPI_ERR_REQUEST, "while it is active");
  MPI_Pready_range(0, 1, requests[0]);
  expect_error(MPI_Pready(1, requests[0]), MPI_ERR_ARG, "already marked ready");
  EXPECT_EQ(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
  EXPECT_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
  expect_error(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE, "have 8 bytes");
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

}  // namespace
}  // namespace weft::test
