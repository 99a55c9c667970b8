// MPI and the native API in one program, on 2 ranks. The options of a runtime stay with the process, so these
// tests have a program of their own, and an order.

#include <gtest/gtest.h>
#include <mpi.h>

#include <future>
#include <thread>

#include "weft/mpi.h"
#include "weft/weft.h"

namespace weft::test {
namespace {

TEST(Mixing, HandlersRunInsideMpiCallsAndCannotBlockInMpi) {
  Runtime runtime;
  int code_of_blocking_call = MPI_SUCCESS;
  auto poke =
      runtime.on_request("poke", [&](RequestToken) { code_of_blocking_call = MPI_Barrier(MPI_COMM_WORLD); });
  runtime.world().barrier();
  if (runtime.world().rank() == Rank{0}) {
    poke.send(Rank{1});
    runtime.drain();
    MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT_EQ(code_of_blocking_call, MPI_ERR_OTHER);
  }
}

TEST(Mixing, AnMpiWaitIsRefusedWhileItsThreadHasAMessagePrepared) {
  Runtime runtime;
  auto note = runtime.on_request("note", [](RequestToken, Medium) {});
  runtime.world().barrier();
  const int other = 1 - runtime.world().rank().value;
  const auto exchange = [&] {
    return MPI_Sendrecv(nullptr, 0, MPI_INT, other, 2, nullptr, 0, MPI_INT, other, 2, MPI_COMM_WORLD,
                        MPI_STATUS_IGNORE);
  };
  auto message = note.prepare(Rank{other}, {.least_bytes = 8, .most_bytes = 64});
  EXPECT_EQ(exchange(), MPI_ERR_OTHER);
  message.commit(8);
  EXPECT_EQ(exchange(), MPI_SUCCESS);
  runtime.drain();
  runtime.world().barrier();
}

TEST(Mixing, ACommunicatorGivesATeamAndAWindowServesBothApis) {
  const Runtime runtime;
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -runtime.world().rank().value, &reversed);
  const Team team = team_of(runtime, reversed);
  EXPECT_EQ(team.translate(Rank{0}, runtime.world()), Rank{1});

  std::int64_t* memory = nullptr;
  MPI_Win win;
  MPI_Win_allocate(3 * sizeof(*memory), sizeof(*memory), MPI_INFO_NULL, reversed, &memory, &win);
  const Window<std::int64_t> window = window_of<std::int64_t>(runtime, win);
  EXPECT_EQ(window.local().data(), memory);
  const std::int64_t one = 1;
  MPI_Win_fence(0, win);
  window.fetch_and_op({Rank{0}, 2}, 10, Op::kSum);
  MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 2, 1, MPI_INT64_T, MPI_SUM, win);
  EXPECT_THROW(window.as<std::int32_t>().fetch_and_op({Rank{0}, 1}, 1, Op::kSum), Error);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  EXPECT_EQ(memory[2], team.rank() == Rank{0} ? 22 : 0);
  EXPECT_THROW(window.free(), Error);
  MPI_Win_free(&win);
  EXPECT_THROW(window.local(), Error);
  MPI_Comm_free(&reversed);
  team.barrier();
}

TEST(Mixing, TheServiceThreadRunsHandlersWhileTheProgramMakesNoCall) {
  Runtime runtime({.service = RuntimeOptions::Service::kRunHandlers});
  std::promise<std::thread::id> handled_on;
  int answer = 0;
  auto reply = runtime.on_reply("reply", [&](ReplyToken, int value) { answer = value; });
  auto ask = runtime.on_request("ask", [&](RequestToken token, int value) {
    std::move(token).reply(reply, value + 1);
    handled_on.set_value(std::this_thread::get_id());
  });
  // Rank 1 says that it is ready with a call that makes no progress.
  if (runtime.world().rank() == Rank{1}) {
    MPI_Request ready = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, &ready);
    EXPECT_NE(handled_on.get_future().get(), std::this_thread::get_id());
    MPI_Wait(&ready, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(nullptr, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    ask.send(Rank{1}, 41);
    runtime.drain();
    EXPECT_EQ(answer, 42);
  }
  runtime.world().barrier();
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const int result = RUN_ALL_TESTS();
  MPI_Finalize();
  return result;
}
