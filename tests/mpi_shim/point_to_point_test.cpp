#include <set>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

using PointToPoint = World;

TEST_F(PointToPoint, EveryBlockingModeDeliversEverySize) {
  for (const auto send : {MPI_Send, MPI_Ssend, MPI_Rsend}) {
    for (const int count : kCounts) {
      const Placed<int> received = room_for(count);
      MPI_Request request;
      MPI_Status status;
      MPI_Irecv(received.data(), count, MPI_INT, previous, 5, comm, &request);
      MPI_Barrier(comm);  // a ready send needs the receive to be posted
      send(to_send(pattern(count, rank)).data(), count, MPI_INT, next, 5, comm);
      MPI_Wait(&request, &status);
      EXPECT_EQ(received.read(), pattern(count, previous));
      EXPECT_EQ(status.MPI_SOURCE, previous);
      EXPECT_EQ(status.MPI_TAG, 5);
      EXPECT_EQ(count_of(status, MPI_INT), count);
      EXPECT_EQ(request, MPI_REQUEST_NULL);
    }
  }
}

TEST_F(PointToPoint, MessagesSentBeforeTheReceiveArrive) {
  for (const auto send : {MPI_Isend, MPI_Issend}) {
    for (const int count : kCounts) {
      const Placed<int> sent = to_send(pattern(count, rank));
      const Placed<int> received = room_for(count);
      MPI_Request request;
      send(sent.data(), count, MPI_INT, next, 0, comm, &request);
      MPI_Barrier(comm);
      MPI_Recv(received.data(), count, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      EXPECT_EQ(received.read(), pattern(count, previous));
    }
  }
}

TEST_F(PointToPoint, SynchronousSendWaitsForTheReceive) {
  MPI_Request request;
  int flag = 1;
  MPI_Issend(nullptr, 0, MPI_INT, next, 0, comm, &request);
  MPI_Probe(previous, 0, comm, MPI_STATUS_IGNORE);
  MPI_Barrier(comm);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  EXPECT_EQ(flag, 0);
  MPI_Barrier(comm);
  MPI_Recv(nullptr, 0, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

TEST_F(PointToPoint, SendrecvShiftsARing) {
  for (const int count : kCounts) {
    const Placed<int> values = room_for(count);
    MPI_Status status;
    MPI_Sendrecv(to_send(pattern(count, rank)).data(), count, MPI_INT, next, 1, values.data(), count, MPI_INT,
                 previous, 1, comm, &status);
    EXPECT_EQ(values.read(), pattern(count, previous));
    MPI_Sendrecv_replace(values.data(), count, MPI_INT, previous, 2, next, 2, comm, &status);
    EXPECT_EQ(values.read(), pattern(count, rank));
    EXPECT_EQ(status.MPI_SOURCE, next);
  }
}

TEST_F(PointToPoint, WildcardReceiveKeepsEachSendersOrder) {
  constexpr int kMessages = 20;
  std::vector<MPI_Request> requests(kMessages);
  const Placed<int> mine = to_send<int>({rank});
  const Placed<int> received = room_for(1);
  for (int tag = 0; tag < kMessages; ++tag) {
    MPI_Isend(mine.data(), 1, MPI_INT, 0, tag, comm, &requests[tag]);
  }
  std::vector<int> next_tags(size);
  for (int message = 0; rank == 0 && message < kMessages * size; ++message) {
    MPI_Status status;
    MPI_Recv(received.data(), 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
    const int sender = received.at(0);
    ASSERT_EQ(status.MPI_SOURCE, sender);
    EXPECT_EQ(status.MPI_TAG, next_tags[sender]++);
  }
  MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
}

TEST_F(PointToPoint, ProcNullCompletesAtOnceAndTouchesNothing) {
  int value = 7;
  int flag = 0;
  MPI_Request request;
  MPI_Status statuses[5];
  MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
  MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &statuses[0]);
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
  MPI_Wait(&request, &statuses[1]);
  MPI_Probe(MPI_PROC_NULL, 0, comm, &statuses[2]);
  MPI_Iprobe(MPI_PROC_NULL, 0, comm, &flag, &statuses[3]);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, comm, &statuses[4]);
  EXPECT_EQ(value, 7);
  EXPECT_EQ(flag, 1);
  for (const MPI_Status& status : statuses) {
    EXPECT_EQ(status.MPI_SOURCE, MPI_PROC_NULL);
    EXPECT_EQ(status.MPI_TAG, MPI_ANY_TAG);
    EXPECT_EQ(count_of(status, MPI_INT), 0);
  }
}

TEST_F(PointToPoint, ProbeDescribesAMessageWithoutTakingIt) {
  int flag = 1;
  MPI_Iprobe(MPI_ANY_SOURCE, 8, comm, &flag, MPI_STATUS_IGNORE);
  EXPECT_EQ(flag, 0);

  char text[6] = {};
  MPI_Request request;
  MPI_Status status{};
  status.MPI_ERROR = 12345;
  MPI_Isend("hello", 6, MPI_CHAR, next, 9, comm, &request);
  while (flag == 0) {
    MPI_Iprobe(previous, MPI_ANY_TAG, comm, &flag, MPI_STATUS_IGNORE);
  }
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
  EXPECT_EQ(status.MPI_TAG, 9);
  EXPECT_EQ(count_of(status, MPI_SHORT), 3);
  EXPECT_EQ(count_of(status, MPI_INT), MPI_UNDEFINED);
  MPI_Recv(text, 6, MPI_CHAR, previous, 9, comm, &status);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_STREQ(text, "hello");
  EXPECT_EQ(status.MPI_ERROR, 12345);  // only the calls that complete several requests may set it
}

TEST_F(PointToPoint, PredefinedTypesHaveTheSizesOfTheirCTypes) {
  const struct {
    MPI_Datatype datatype;
    int size_bytes;
    int extent_bytes;
  } types[] = {{MPI_CHAR, 1, 1},        {MPI_WCHAR, 4, 4},
               {MPI_LONG, 8, 8},        {MPI_LONG_DOUBLE, 16, 16},
               {MPI_C_BOOL, 1, 1},      {MPI_C_COMPLEX, 8, 8},
               {MPI_AINT, 8, 8},        {MPI_PACKED, 1, 1},
               {MPI_REAL16, 16, 16},    {MPI_2REAL, 8, 8},
               {MPI_SHORT_INT, 6, 8},   {MPI_DOUBLE_INT, 12, 16},
               {MPI_COMPLEX32, 32, 32}, {MPI_LONG_DOUBLE_INT, 20, 32}};
  for (const auto& type : types) {
    int size_bytes = 0;
    MPI_Aint lower_bound = -1;
    MPI_Aint extent_bytes = 0;
    MPI_Type_size(type.datatype, &size_bytes);
    MPI_Type_get_extent(type.datatype, &lower_bound, &extent_bytes);
    EXPECT_EQ(size_bytes, type.size_bytes);
    EXPECT_EQ(lower_bound, 0);
    EXPECT_EQ(extent_bytes, type.extent_bytes);

    const Placed<char> bytes = to_receive(std::vector(100, static_cast<char>('A' + rank)));
    MPI_Status status;
    MPI_Sendrecv_replace(bytes.data(), 3, type.datatype, next, 0, previous, 0, comm, &status);
    EXPECT_EQ(count_of(status, type.datatype), 3);
    EXPECT_EQ(bytes.at(2 * extent_bytes), 'A' + previous);
    EXPECT_EQ(bytes.at(3 * extent_bytes), 'A' + rank);
  }
}

class Requests : public World {
 protected:
  static constexpr int kSlots = 4;
  static constexpr int kNullSlot = 1;

  // Posts receives in all slots but one, and sends what they wait for.
  void start() {
    for (int slot = 0; slot < kSlots; ++slot) {
      requests[slot] = MPI_REQUEST_NULL;
      if (slot != kNullSlot) {
        MPI_Irecv(nullptr, 0, MPI_INT, previous, slot, comm, &requests[slot]);
        MPI_Send(nullptr, 0, MPI_INT, next, slot, comm);
      }
    }
  }

  void note(int slot, const MPI_Status& status) {
    EXPECT_EQ(status.MPI_TAG, slot);
    EXPECT_EQ(requests[slot], MPI_REQUEST_NULL);
    completed.insert(slot);
  }

  void expect_each_completed_once() {
    EXPECT_EQ(std::exchange(completed, {}), (std::multiset<int>{0, 2, 3}));
  }

  MPI_Request requests[kSlots] = {};
  MPI_Status statuses[kSlots] = {};
  std::multiset<int> completed;
};

TEST_F(Requests, AllFormsCompleteEverythingAndGiveNullsAnEmptyStatus) {
  for (const bool blocking : {true, false}) {
    start();
    for (int flag = 0; !blocking && flag == 0;) {
      MPI_Testall(kSlots, requests, &flag, statuses);
    }
    if (blocking) {
      MPI_Waitall(kSlots, requests, statuses);
    }
    for (const int slot : {0, 2, 3}) {
      note(slot, statuses[slot]);
    }
    expect_each_completed_once();
    EXPECT_EQ(statuses[kNullSlot].MPI_SOURCE, MPI_ANY_SOURCE);
    EXPECT_EQ(statuses[kNullSlot].MPI_TAG, MPI_ANY_TAG);
  }
}

TEST_F(Requests, AnyFormsCompleteOneAtATimeUntilNoneIsActive) {
  for (const bool blocking : {true, false}) {
    start();
    for (int flag = 1, slot = 0; flag == 0 || slot != MPI_UNDEFINED;) {
      blocking ? MPI_Waitany(kSlots, requests, &slot, statuses)
               : MPI_Testany(kSlots, requests, &slot, &flag, statuses);
      if (slot != MPI_UNDEFINED) {
        note(slot, statuses[0]);
      }
    }
    expect_each_completed_once();
  }
}

TEST_F(Requests, SomeFormsCompleteWhatIsDoneUntilNoneIsActive) {
  for (const auto complete_some : {MPI_Waitsome, MPI_Testsome}) {
    start();
    for (int count = 0; count != MPI_UNDEFINED;) {
      int slots[kSlots];
      complete_some(kSlots, requests, &count, slots, statuses);
      for (int index = 0; index < count; ++index) {
        note(slots[index], statuses[index]);
      }
    }
    expect_each_completed_once();
  }
}

TEST_F(Requests, GetStatusLeavesTheRequestAlive) {
  start();
  for (int flag = 0; flag == 0;) {
    MPI_Request_get_status(requests[3], &flag, statuses);
  }
  EXPECT_EQ(statuses[0].MPI_TAG, 3);
  MPI_Waitall(kSlots, requests, statuses);
  EXPECT_EQ(statuses[3].MPI_TAG, 3);
}

TEST_F(Requests, OnlyAnUnmatchedReceiveIsCancelled) {
  start();
  MPI_Irecv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 99, comm, &requests[kNullSlot]);
  MPI_Wait(&requests[3], MPI_STATUS_IGNORE);  // so the earlier ones have matched
  MPI_Cancel(&requests[0]);
  MPI_Cancel(&requests[kNullSlot]);
  MPI_Waitall(kSlots, requests, statuses);
  for (int slot = 0; slot < kSlots; ++slot) {
    int cancelled = -1;
    MPI_Test_cancelled(&statuses[slot], &cancelled);
    EXPECT_EQ(cancelled, slot == kNullSlot ? 1 : 0);
  }
}

TEST_F(Requests, AnOperationOutlivesItsFreedRequestAndCommunicator) {
  constexpr int kCount = 70001;
  const Placed<int> sent = to_send(pattern(kCount, rank));
  const Placed<int> received = room_for(kCount);
  MPI_Comm doomed;
  MPI_Comm_dup(comm, &doomed);
  MPI_Isend(sent.data(), kCount, MPI_INT, next, 0, doomed, &requests[0]);
  MPI_Request_free(&requests[0]);
  MPI_Irecv(received.data(), kCount, MPI_INT, previous, 0, doomed, &requests[1]);
  MPI_Ibarrier(doomed, &requests[2]);
  MPI_Comm_free(&doomed);
  EXPECT_EQ(requests[0], MPI_REQUEST_NULL);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  EXPECT_EQ(received.read(), pattern(kCount, previous));
  MPI_Barrier(comm);  // only now is `sent` known to be free
}

TEST_F(Requests, ThousandsMayBePendingAtOnce) {
  constexpr int kMessages = 2000;
  const Placed<int> sent = to_send(pattern(kMessages, rank));
  const Placed<int> received = room_for(kMessages);
  std::vector<MPI_Request> pending(2 * kMessages);
  for (int index = 0; index < kMessages; ++index) {
    MPI_Isend(sent.data() + index, 1, MPI_INT, next, 0, comm, &pending[2 * index]);
    MPI_Irecv(received.data() + index, 1, MPI_INT, previous, 0, comm, &pending[2 * index + 1]);
  }
  MPI_Waitall(2 * kMessages, pending.data(), MPI_STATUSES_IGNORE);
  EXPECT_EQ(received.read(), pattern(kMessages, previous));
}

}  // namespace
}  // namespace weft::test
