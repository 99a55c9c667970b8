// Generalised requests, statuses, and calls from several threads.

#include <atomic>
#include <functional>
#include <thread>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

// The state of a generalised request, which logs its callbacks.
struct Chore {
  static int query(void* state, MPI_Status* status) {
    Chore& chore = *static_cast<Chore*>(state);
    chore.log += "query ";
    MPI_Status_set_source(status, MPI_PROC_NULL);
    MPI_Status_set_tag(status, 17);
    MPI_Status_set_elements(status, MPI_INT, 3);
    MPI_Status_set_cancelled(status, 1);
    return chore.code_of_query;
  }
  static int release(void* state) {
    static_cast<Chore*>(state)->log += "free ";
    return MPI_SUCCESS;
  }
  static int cancel(void* state, int complete) {
    static_cast<Chore*>(state)->log += complete != 0 ? "cancel(late) " : "cancel ";
    return MPI_SUCCESS;
  }

  MPI_Request start() {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Grequest_start(query, release, cancel, this, &request);
    return request;
  }

  std::string log;
  int code_of_query = MPI_SUCCESS;
};

using Generalized = WorldWithErrors;

TEST_F(Generalized, TheCallbacksRunInTheStandardsOrderAndFillTheStatus) {
  Chore chore;
  MPI_Request request = chore.start();
  MPI_Status status{};
  int value = 1;
  MPI_Test(&request, &value, &status);
  EXPECT_EQ(value, 0);
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  expect_error(MPI_Grequest_complete(request), MPI_ERR_REQUEST, "already");
  MPI_Cancel(&request);
  MPI_Request_get_status(request, &value, MPI_STATUS_IGNORE);
  MPI_Wait(&request, &status);
  EXPECT_EQ(chore.log, "cancel cancel(late) query query free ");
  EXPECT_EQ(request, MPI_REQUEST_NULL);
  EXPECT_EQ(count_of(status, MPI_INT), 3);
  MPI_Status_get_source(&status, &value);
  EXPECT_EQ(value, MPI_PROC_NULL);
  MPI_Status_get_tag(&status, &value);
  EXPECT_EQ(value, 17);
  MPI_Test_cancelled(&status, &value);
  EXPECT_EQ(value, 1);
  MPI_Status_set_error(&status, -12345);
  MPI_Status_get_error(&status, &value);
  EXPECT_EQ(value, -12345);
}

TEST_F(Generalized, TheStateIsFreedByTheLaterOfFreeAndComplete) {
  for (const bool is_freed_first : {true, false}) {
    Chore chore;
    MPI_Request request = chore.start();
    MPI_Request copy = request;
    is_freed_first ? MPI_Request_free(&request) : MPI_Grequest_complete(copy);
    EXPECT_EQ(chore.log, "");
    is_freed_first ? MPI_Grequest_complete(copy) : MPI_Request_free(&request);
    EXPECT_EQ(chore.log, "free ");
  }
}

TEST_F(Generalized, TheCodeOfACallbackReachesItsStatus) {
  Chore chore{.code_of_query = MPI_ERR_IO};
  MPI_Request requests[2] = {MPI_REQUEST_NULL, chore.start()};
  MPI_Status statuses[2] = {};
  statuses[0].MPI_ERROR = 12345;
  MPI_Isend(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[0]);
  expect_error(MPI_Grequest_complete(requests[0]), MPI_ERR_REQUEST, "did not come from MPI_Grequest_start");
  MPI_Grequest_complete(requests[1]);
  expect_error(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS, "array_of_requests[1]: the query_fn");
  EXPECT_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
  EXPECT_EQ(statuses[1].MPI_ERROR, MPI_ERR_IO);
  EXPECT_EQ(chore.log, "query free ");
}

TEST_F(Generalized, TheGetStatusCallsOnlyLook) {
  Chore first;
  Chore second;
  MPI_Request requests[3] = {first.start(), MPI_REQUEST_NULL, second.start()};
  MPI_Status statuses[3] = {};
  int indices[3] = {};
  int flag = 1;
  int count = 0;
  MPI_Grequest_complete(requests[2]);
  MPI_Request_get_status_all(3, requests, &flag, statuses);
  EXPECT_EQ(flag, 0);
  MPI_Request_get_status_any(3, requests, &indices[1], &flag, statuses);
  MPI_Request_get_status_some(3, requests, &count, indices, statuses);
  EXPECT_EQ(count, 1);
  EXPECT_THAT(indices, testing::ElementsAre(2, 2, 0));
  MPI_Grequest_complete(requests[0]);
  MPI_Request_get_status_all(3, requests, &flag, statuses);
  EXPECT_EQ(flag, 1);
  EXPECT_EQ(statuses[2].MPI_TAG, 17);
  EXPECT_EQ(first.log, "query ");
  EXPECT_EQ(MPI_Waitall(3, requests, statuses), MPI_SUCCESS);
}

TEST_F(Generalized, ABadHandleDoesNotHideBehindARequestThatNeverCompletes) {
  Chore chore;
  MPI_Request requests[2] = {chore.start(), MPI_Request_fromint(0xbadbad)};
  expect_error(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST, "array_of_requests[1]");
  MPI_Grequest_complete(requests[0]);
  EXPECT_EQ(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_SUCCESS);
}

class Threads : public WorldWithErrors {
 protected:
  static constexpr int kThreads = 4;
  static constexpr int kRounds = 40;

  void SetUp() override {
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE) {
      GTEST_SKIP() << "needs the argument \"threads\"";
    }
  }

  static void in_threads(const std::function<void(int thread)>& work) {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back(work, thread);
    }
  }

  static int count_in_round(int round) { return kCounts[round % std::size(kCounts)]; }
};

TEST_F(Threads, EachMayBlockInAReceiveWhileAnotherSends) {
  in_threads([&](int thread) {
    const int tag = thread / 2;
    for (int round = 0; round < kRounds; ++round) {
      const int count = count_in_round(round);
      if (thread % 2 == 0) {
        const auto send = round % 4 == 0 ? MPI_Ssend : MPI_Send;
        EXPECT_EQ(send(to_send(pattern(count, tag)).data(), count, MPI_INT, next, tag, comm), MPI_SUCCESS);
      } else {
        const Placed<int> received = room_for(count);
        MPI_Recv(received.data(), count, MPI_INT, MPI_ANY_SOURCE, tag, comm, MPI_STATUS_IGNORE);
        EXPECT_EQ(received.read(), pattern(count, tag));
      }
    }
  });
}

TEST_F(Threads, EachCompletesItsOwnRequestsInItsOwnWay) {
  in_threads([&](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      const int count = count_in_round(round);
      const Placed<int> sent = to_send(pattern(count, thread));
      const Placed<int> received = room_for(count);
      MPI_Request requests[2];
      MPI_Irecv(received.data(), count, MPI_INT, previous, thread, comm, &requests[0]);
      MPI_Isend(sent.data(), count, MPI_INT, next, thread, comm, &requests[1]);
      while (requests[0] != MPI_REQUEST_NULL || requests[1] != MPI_REQUEST_NULL) {
        int result = 0;
        int indices[2];
        const std::function<int()> ways[kThreads] = {
            [&] { return MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); },
            [&] { return MPI_Waitany(2, requests, &result, MPI_STATUS_IGNORE); },
            [&] { return MPI_Waitsome(2, requests, &result, indices, MPI_STATUSES_IGNORE); },
            [&] { return MPI_Testall(2, requests, &result, MPI_STATUSES_IGNORE); }};
        ASSERT_EQ(ways[thread](), MPI_SUCCESS);
      }
      EXPECT_EQ(received.read(), sent.read());
    }
  });
}

TEST_F(Threads, MatchedProbesGiveEachMessageToOneThread) {
  std::atomic<int> total = 0;
  in_threads([&](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      MPI_Message message;
      MPI_Status status;
      MPI_Send(pattern(thread + 1, 0).data(), thread + 1, MPI_INT, next, 0, comm);
      MPI_Mprobe(previous, 0, comm, &message, &status);
      std::vector<int> received(count_of(status, MPI_INT));
      EXPECT_EQ(MPI_Mrecv(received.data(), count_of(status, MPI_INT), MPI_INT, &message, &status),
                MPI_SUCCESS);
      total += count_of(status, MPI_INT);
    }
  });
  EXPECT_EQ(total, kRounds * kThreads * (kThreads + 1) / 2);
}

TEST_F(Threads, OneMayEndTheWaitOfAnother) {
  Chore chore;
  MPI_Request requests[2] = {chore.start(), MPI_REQUEST_NULL};
  MPI_Irecv(nullptr, 0, MPI_INT, previous, 0, comm, &requests[1]);
  const std::jthread helper([generalized = requests[0], receive = requests[1], this]() mutable {
    MPI_Barrier(comm);
    MPI_Grequest_complete(generalized);
    MPI_Cancel(&receive);
  });
  EXPECT_EQ(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
  EXPECT_EQ(chore.log, "query free ");
}

TEST_F(Threads, EachMayMarkItsPartitionReady) {
  const Placed<int> sent = to_send(pattern(kThreads * 5000, rank));
  const Placed<int> received = room_for(sent.size());
  MPI_Request requests[2];
  MPI_Psend_init(sent.data(), kThreads, 5000, MPI_INT, next, 0, comm, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(received.data(), kThreads, 5000, MPI_INT, previous, 0, comm, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  in_threads([&](int thread) {
    MPI_Pready(thread, requests[0]);
    for (int flag = 0; flag == 0;) {
      MPI_Parrived(requests[1], thread, &flag);
    }
    EXPECT_EQ(received.at(thread * 5000), previous * 1000 + thread * 5000);
  });
  EXPECT_EQ(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

TEST_F(Threads, EachMayMakeObjectsRunCollectivesAndFail) {
  MPI_Comm comms[kThreads];
  for (MPI_Comm& each : comms) {
    MPI_Comm_dup(comm, &each);
  }
  in_threads([&](int thread) {
    for (int round = 0; round < kRounds / 4; ++round) {
      MPI_Comm part;
      MPI_Info info;
      const Placed<int> sums = to_receive(std::vector<int>(count_in_round(round), thread));
      MPI_Info_create(&info);
      MPI_Comm_split(comms[thread], 0, -rank, &part);
      MPI_Allreduce(MPI_IN_PLACE, sums.data(), count_in_round(round), MPI_INT, MPI_SUM, part);
      EXPECT_EQ(sums.read(), std::vector<int>(sums.size(), thread * size));
      expect_error(MPI_Send(nullptr, 0, MPI_INT, size, 0, part), MPI_ERR_RANK, "dest is");
      MPI_Comm_free(&part);
      MPI_Info_free(&info);
    }
    MPI_Comm_free(&comms[thread]);
  });
}

}  // namespace
}  // namespace weft::test
