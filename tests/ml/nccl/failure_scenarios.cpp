#include <unistd.h>

#include <array>

#include "tests/ml/nccl/rank.h"

namespace weft::test {
namespace {

// NCCL's header from before 2.29 lacks it.
constexpr auto kTimeout = static_cast<ncclResult_t>(8);

void ranks_that_disagree_are_told(Rank& self) {
  struct Version {
    std::size_t count;
    ncclDataType_t type;
    std::string_view text;
  };
  constexpr std::array<std::array<Version, 2>, 5> kPairs{{
      {{{1000, ncclFloat, "1000 float"}, {998, ncclFloat, "998 float"}}},
      {{{8, ncclBfloat16, "8 bf16"}, {8, ncclFloat, "8 float"}}},
      {{{8, ncclHalf, "8 fp16"}, {8, ncclBfloat16, "8 bf16"}}},
      {{{8, ncclFloat, "8 float"}, {20000, ncclFloat, "20000 float"}}},
      {{{8, ncclFloat, "8 float"}, {0, ncclFloat, " 0 float"}}},
  }};
  const Array data(Numbers(20000));
  for (const auto& pair : kPairs) {
    ncclComm_t comm = self.init();
    const Version& mine = pair[self.rank == 1 ? 1 : 0];
    const ncclResult_t queued =
        ncclAllReduce(data.at(), data.at(), mine.count, mine.type, ncclSum, comm, self.stream);
    expect(queued == ncclSuccess || queued == ncclInvalidUsage, ncclGetErrorString(queued));
    self.finish();
    expect_error(wait_for_change(comm, ncclSuccess), ncclInvalidUsage,
                 {"ranks disagree", "rank 1 called", pair[0].text, pair[1].text});
    check(ncclCommDestroy(comm));
  }
}

// With 2 ranks.
void a_short_message_is_an_error(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data(Numbers(4));
  check(self.rank == 0 ? ncclSend(data.at(), 3, ncclFloat, 1, comm, self.stream)
                       : ncclRecv(data.at(), 4, ncclFloat, 0, comm, self.stream));
  self.finish();
  expect_error(wait_for_change(comm, ncclSuccess), ncclInvalidUsage, {"has 12 bytes, but the buffer has 16"});
  check(ncclCommAbort(comm));
}

// With 3 processes.
void a_death_is_an_error_that_names_the_rank(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data(Numbers(5000));
  if (self.rank == 1) {
    self.wait_for(0);
    self.wait_for(2);
    _exit(0);
  }
  check(ncclAllReduce(data.at(), data.at(), 5000, ncclFloat, ncclSum, comm, self.stream));
  self.tell(self.rank);
  self.finish();
  expect_error(async_error_of(comm), ncclRemoteError, {"rank 1 has died"});
  expect_error(ncclBcast(data.at(), 1, ncclFloat, 0, comm, self.stream), ncclRemoteError,
               {"rank 1 has died"});
  check(ncclCommAbort(comm));
}

// With 4 processes. No peer helps: rank 2 goes only after the first abort, while the others make no call.
void each_abort_returns_and_the_survivors_go_on(Rank& self) {
  ncclComm_t world = self.init();
  ncclComm_t pair = nullptr;
  check(ncclCommSplit(world, self.rank >= 2 ? 0 : NCCL_SPLIT_NOCOLOR, 0, &pair, nullptr));
  const ncclUniqueId id = self.next_id();
  const Array data({1, 1, 1});
  if (self.rank == 2) {
    self.wait_for(0);
    _exit(0);
  }
  if (self.rank == 3) {
    cudaStream_t other = nullptr;
    check(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    check(ncclAllReduce(data.at(0), data.at(0), 1, ncclFloat, ncclSum, world, self.stream));
    check(ncclAllReduce(data.at(1), data.at(1), 1, ncclFloat, ncclSum, pair, other));
    check(ncclCommAbort(pair));
    expect(cudaStreamQuery(self.stream) == cudaErrorNotReady, "one abort has ended the other group's call");
    self.tell(0);
    check(ncclCommAbort(world));
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    self.tell(1);
  } else {
    self.wait_for(1);
    check(ncclCommAbort(world));
  }
  ncclComm_t survivors = nullptr;
  check(ncclCommInitRank(&survivors, 3, id, std::min(self.rank, 2)));
  check(ncclAllReduce(data.at(2), data.at(2), 1, ncclFloat, ncclSum, survivors, self.stream));
  self.finish();
  data.expect_numbers({3}, "the survivors' sum", 2);
  check(ncclCommDestroy(survivors));
}

// With 2 ranks.
void a_graph_passes_by_the_calls_of_an_aborted_communicator(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data({1});
  if (self.rank == 1) {
    self.wait_for(0);
    check(ncclRecv(data.at(), 1, ncclFloat, 0, comm, self.stream));
    self.finish();
    expect_error(async_error_of(comm), ncclRemoteError, {"rank 0 has aborted the group"});
  } else {
    cudaGraphExec_t graph = capture(self.stream, [&] {
      check(ncclRecv(data.at(), 1, ncclFloat, 1, comm, self.stream));
      check(ncclAllReduce(data.at(), data.at(), 1, ncclFloat, ncclSum, comm, self.stream));
    });
    check(cudaGraphLaunch(graph, self.stream), "cudaGraphLaunch");
    check(ncclCommAbort(std::exchange(comm, nullptr)));
    self.tell(0);
    self.wait_for(1);
    check(cudaGraphLaunch(graph, self.stream), "cudaGraphLaunch");
    self.finish();
  }
  self.tell(1);
  check(ncclCommAbort(comm));
}

// With 3 ranks and WEFT_NCCL_TIMEOUT_S.
void a_timeout_names_the_rank_that_is_late(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data({1});
  if (self.rank != 1) {
    check(ncclAllReduce(data.at(), data.at(), 1, ncclFloat, ncclSum, comm, self.stream));
    self.finish();
  }
  expect_error(wait_for_change(comm, ncclSuccess), kTimeout,
               {"timed out after", "rank 1 has queued fewer collectives"});
  check(ncclCommAbort(comm));
}

// Likewise.
void a_timeout_names_the_rank_that_does_not_come(Rank& self) {
  const ncclUniqueId id = self.next_id();
  ncclComm_t comm = nullptr;
  if (self.rank != 1) {
    expect_error(ncclCommInitRank(&comm, self.size, id, self.rank), kTimeout, {"rank 1 did not come"});
    expect(comm == nullptr, "a failed set-up has left a handle");
  }
  self.tell(self.rank);
  self.wait_for(2);
}

// With 2 ranks.
void a_set_up_that_cannot_end_says_why(Rank& self) {
  ncclComm_t comm = nullptr;
  expect_error(ncclCommInitRank(&comm, 2 + self.rank, self.next_id(), self.rank), ncclInvalidUsage,
               {"ranks disagree", "says"});
  expect_error(ncclCommInitRank(&comm, 2, self.next_id(), 0), ncclInvalidUsage,
               {"two callers say that they are rank 0"});
  expect_error(ncclCommInitRank(&comm, 2, ncclUniqueId(), self.rank), ncclInvalidArgument,
               {"not from Weft's"});
  const ncclUniqueId id = self.next_id();
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  expect_error(ncclCommInitRankConfig(&comm, 3, id, self.rank, &config), ncclInProgress, {});
  if (self.rank == 1) {
    check(ncclCommAbort(comm));
    return self.wait_for(0);
  }
  expect_error(wait_for_change(comm, ncclInProgress), ncclRemoteError, {"rank 1 has died or given up"});
  check(ncclCommAbort(comm));
  self.tell(0);
}

// Its ranks must be processes.
void nccls_variables_are_obeyed_or_refused(Rank& self) {
  ncclUniqueId id;
  setenv("NCCL_COMM_ID", "localhost:1", 1);
  expect_error(ncclGetUniqueId(&id), ncclInvalidUsage, {"does not support NCCL_COMM_ID"});
  unsetenv("NCCL_COMM_ID");
  setenv("NCCL_SOCKET_IFNAME", "=l", 1);
  expect_error(ncclGetUniqueId(&id), ncclInvalidArgument, {"no running interface matches"});
  setenv("NCCL_SOCKET_IFNAME", "none,l", 1);
  setenv("NCCL_COMM_BLOCKING", "0", 1);
  ncclComm_t comm = nullptr;
  expect_error(ncclCommInitRank(&comm, self.size, self.next_id(), self.rank), ncclInProgress, {});
  check(wait_for_change(comm, ncclInProgress));
  check(ncclCommDestroy(comm));
}

void bad_arguments_are_refused_and_leave_the_communicator_usable(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data({1, 1, 1});
  float on_host = 0;
  const auto reduce = [&](const void* input, std::size_t count, int type, int op, ncclComm_t in) {
    return ncclAllReduce(input, data.at(), count, static_cast<ncclDataType_t>(type),
                         static_cast<ncclRedOp_t>(op), in, self.stream);
  };
  expect_error(reduce(data.at(), 1, ncclFloat, ncclSum, nullptr), ncclInvalidArgument,
               {"ncclAllReduce: comm is null"});
  expect_error(reduce(nullptr, 1, ncclFloat, ncclSum, comm), ncclInvalidArgument, {"sendbuff is null"});
  expect_error(reduce(&on_host, 1, ncclFloat, ncclSum, comm), ncclInvalidArgument, {"is on the host"});
  expect_error(reduce(data.at(1), 2, ncclFloat, ncclSum, comm), ncclInvalidArgument, {"overlap"});
  expect_error(reduce(data.at(), ~std::size_t{0}, ncclFloat, ncclSum, comm), ncclInvalidArgument,
               {"more than any GPU"});
  expect_error(reduce(data.at(), 1, ncclNumTypes, ncclSum, comm), ncclInvalidArgument,
               {"12 is no data type"});
  expect_error(reduce(data.at(), 1, ncclFloat, 9, comm), ncclInvalidArgument, {"9 is no operator"});
  expect_error(ncclGroupEnd(), ncclInvalidUsage, {"no group"});
  expect_error(ncclCommShrink(comm, nullptr, 0, nullptr, nullptr, 0), ncclInvalidUsage,
               {"Weft does not support"});

  check(ncclGroupStart());
  check(reduce(data.at(), 1, ncclFloat, ncclSum, comm));
  expect_error(ncclSend(data.at(), 1, ncclFloat, self.size, comm, self.stream), ncclInvalidArgument,
               {"the peer is"});
  expect_error(ncclGroupEnd(), ncclInvalidArgument, {"nothing of the group was started"});

  check(reduce(data.at(), 1, ncclFloat, ncclSum, comm));
  self.finish();
  data.expect_numbers({1.0 * self.size}, "the one sum");
  check(ncclCommDestroy(comm));
  expect_error(ncclCommDestroy(comm), ncclInvalidArgument, {"has been destroyed"});
}

}  // namespace

std::span<const Scenario> failure_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"RanksThatDisagreeAreTold", ranks_that_disagree_are_told},
      {"AShortMessageIsAnError", a_short_message_is_an_error},
      {"ADeathIsAnErrorThatNamesTheRank", a_death_is_an_error_that_names_the_rank},
      {"EachAbortReturnsAndTheSurvivorsGoOn", each_abort_returns_and_the_survivors_go_on},
      {"AGraphPassesByTheCallsOfAnAbortedCommunicator",
       a_graph_passes_by_the_calls_of_an_aborted_communicator},
      {"ATimeoutNamesTheRankThatIsLate", a_timeout_names_the_rank_that_is_late},
      {"ATimeoutNamesTheRankThatDoesNotCome", a_timeout_names_the_rank_that_does_not_come},
      {"NcclsVariablesAreObeyedOrRefused", nccls_variables_are_obeyed_or_refused},
      {"ASetUpThatCannotEndSaysWhy", a_set_up_that_cannot_end_says_why},
      {"BadArgumentsAreRefusedAndLeaveTheCommunicatorUsable",
       bad_arguments_are_refused_and_leave_the_communicator_usable},
  };
  return kScenarios;
}

}  // namespace weft::test
