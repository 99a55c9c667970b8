#include <dlfcn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "ml/nccl/meeting.h"
#include "tests/ml/nccl/rank.h"

namespace weft::test {
namespace {

void expect_sum(const Rank& self, ncclComm_t comm, double mine, double sum) {
  const Array data({mine});
  check(ncclAllReduce(data.at(), data.at(), 1, ncclFloat, ncclSum, comm, self.stream));
  self.finish();
  data.expect_numbers({sum}, "a sum");
}

void expect_place(ncclComm_t comm, int rank, int size, int gpu) {
  std::array<int, 3> found{};
  check(ncclCommUserRank(comm, &found[0]));
  check(ncclCommCount(comm, &found[1]));
  check(ncclCommCuDevice(comm, &found[2]));
  expect(found == std::array{rank, size, gpu}, "it is rank ", found[0], " of ", found[1], " on GPU ",
         found[2]);
}

void expect_context_only_on(int own_gpu) {
  const auto get_state = reinterpret_cast<decltype(&cuDevicePrimaryCtxGetState)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDevicePrimaryCtxGetState"));
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  for (int gpu = 0; gpu < gpus; ++gpu) {
    unsigned int flags = 0;
    int is_active = 0;
    check(get_state(gpu, &flags, &is_active), "cuDevicePrimaryCtxGetState");
    expect((is_active != 0) == (gpu == own_gpu), "GPU ", gpu,
           is_active != 0 ? " has a context" : " has no context");
  }
}

// With 4 processes.
void splits_follow_colours_and_keys_and_make_no_stray_context(Rank& self) {
  ncclComm_t world = self.init();
  expect_place(world, self.rank, 4, self.gpu);
  expect_context_only_on(self.gpu);
  ncclComm_t pair = nullptr;
  ncclComm_t half = nullptr;
  check(ncclGroupStart());
  check(ncclCommSplit(world, self.rank >= 2 ? 5 : NCCL_SPLIT_NOCOLOR, 0, &pair, nullptr));
  check(ncclCommSplit(world, self.rank % 2, -self.rank, &half, nullptr));
  check(ncclGroupEnd());
  check(ncclCommDestroy(world));
  expect((pair == nullptr) == (self.rank < 2),
         "a rank with no colour has a communicator, or one with a colour has none");
  if (pair != nullptr) {
    expect_sum(self, pair, self.rank, 5);
  }
  expect_place(half, 1 - self.rank / 2, 2, self.gpu);
  expect_sum(self, half, self.rank, self.rank % 2 == 0 ? 2 : 4);
  check(ncclCommFinalize(half));
  check(async_error_of(half));
  check(ncclCommDestroy(half));
  check(ncclCommDestroy(pair));
  expect_context_only_on(self.gpu);
}

// One group with a collective and a ring of messages. `streams` has one for each rank.
void drive_all(std::span<const ncclComm_t> comms, std::span<const int> gpus,
               std::span<const cudaStream_t> streams) {
  constexpr std::size_t kCount = 9000;
  const auto size = static_cast<int>(comms.size());
  std::vector<Array> data;
  for (int rank = 0; rank < size; ++rank) {
    check(cudaSetDevice(gpus[rank]), "cudaSetDevice");
    data.emplace_back(Numbers(3 * kCount, rank));
  }
  check(ncclGroupStart());
  for (int rank = 0; rank < size; ++rank) {
    check(ncclAllReduce(data[rank].at(), data[rank].at(), kCount, ncclFloat, ncclMax, comms[rank],
                        streams[rank]));
    check(ncclSend(data[rank].at(kCount), kCount, ncclFloat, (rank + 1) % size, comms[rank], streams[rank]));
    check(ncclRecv(data[rank].at(2 * kCount), kCount, ncclFloat, (rank + size - 1) % size, comms[rank],
                   streams[rank]));
  }
  check(ncclGroupEnd());
  for (int rank = 0; rank < size; ++rank) {
    check(cudaSetDevice(gpus[rank]), "cudaSetDevice");
    check(cudaStreamSynchronize(streams[rank]), "cudaStreamSynchronize");
    data[rank].expect_numbers(Numbers(kCount, size - 1), "the maximum");
    data[rank].expect_numbers(Numbers(kCount, (rank + size - 1) % size), "the message", 2 * kCount);
  }
}

// With 1 rank, which makes 3.
void one_thread_drives_all_ranks(Rank& /*self*/) {
  int gpu_count = 0;
  check(cudaGetDeviceCount(&gpu_count), "cudaGetDeviceCount");
  const std::array gpus{2 % gpu_count, 1 % gpu_count, 0};
  std::array<ncclComm_t, 3> comms{};
  check(ncclCommInitAll(comms.data(), 3, gpus.data()));
  int current = -1;
  check(cudaGetDevice(&current), "cudaGetDevice");
  expect(current == 0, "the current GPU has changed");

  std::array<cudaStream_t, 3> streams{};
  drive_all(comms, gpus, streams);
  for (int rank = 0; rank < 3; ++rank) {
    expect_place(comms[rank], rank, 3, gpus[rank]);
    check(cudaSetDevice(gpus[rank]), "cudaSetDevice");
    check(cudaStreamCreate(&streams[rank]), "cudaStreamCreate");
  }
  drive_all(comms, gpus, streams);
  for (ncclComm_t comm : comms) {
    check(ncclCommDestroy(comm));
  }
}

// With 2 processes, whose ranks alternate.
void a_process_may_have_some_of_the_ranks(Rank& self) {
  const ncclUniqueId id = self.next_id();
  std::array<ncclComm_t, 2> comms{};
  check(ncclGroupStart());
  check(ncclCommInitRank(&comms[0], 4, id, self.rank));
  check(ncclCommInitRank(&comms[1], 4, id, self.rank + 2));
  check(ncclGroupEnd());
  const std::array data{Array(Numbers(4, self.rank)), Array(Numbers(4, self.rank + 2))};
  check(ncclGroupStart());
  for (int local = 0; local < 2; ++local) {
    check(ncclAllGather(data[local].at(self.rank + 2 * local), data[local].at(), 1, ncclFloat, comms[local],
                        self.stream));
  }
  check(ncclGroupEnd());
  self.finish();
  for (int local = 0; local < 2; ++local) {
    data[local].expect_numbers({0, 1, 2, 3}, "ncclAllGather");
    check(ncclCommDestroy(comms[local]));
  }
}

void a_set_up_may_go_on_in_the_background(Rank& self) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  std::array ids{self.next_id(), self.next_id()};
  ncclComm_t comm = nullptr;
  if (self.rank != 0) {
    self.wait_for(0);
  }
  expect_error(ncclCommInitRankScalable(&comm, self.size, self.rank, 2, ids.data(), &config), ncclInProgress,
               {});
  if (self.rank == 0) {
    expect_error(async_error_of(comm), ncclInProgress, {});
    expect_error(ncclAllReduce(nullptr, nullptr, 0, ncclFloat, ncclSum, comm, self.stream), ncclInvalidUsage,
                 {"still being set up"});
    self.tell(0);
  }
  check(wait_for_change(comm, ncclInProgress));
  expect_sum(self, comm, 1, self.size);
  check(ncclCommDestroy(comm));
}

void registered_buffers_work_as_others_do(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data({1});
  void* registration = nullptr;
  ncclWindow_t window = nullptr;
  check(ncclCommRegister(comm, data.at(), sizeof(float), &registration));
  check(ncclCommWindowRegister(comm, data.at(), sizeof(float), &window, NCCL_WIN_COLL_SYMMETRIC));
  check(ncclAllReduce(data.at(), data.at(), 1, ncclFloat, ncclSum, comm, self.stream));
  self.finish();
  data.expect_numbers({1.0 * self.size}, "a sum");
  check(ncclCommWindowDeregister(comm, window));
  check(ncclCommDeregister(comm, registration));
  expect_error(ncclCommDeregister(comm, registration), ncclInvalidUsage, {"no registration"});
  check(ncclCommDestroy(comm));
  check(ncclMemFree(data.at()));
}

std::size_t free_gpu_bytes() {
  std::size_t free_bytes = 0;
  std::size_t all_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &all_bytes), "cudaMemGetInfo");
  return free_bytes;
}

// With a GPU for each rank.
void communicators_come_and_go_without_taking_more_memory(Rank& self) {
  constexpr std::size_t kSlackBytes = 8 << 20;
  std::size_t at_first = 0;
  for (int turn = 0; turn < 6; ++turn) {
    ncclComm_t comm = self.init();
    expect_sum(self, comm, turn, turn * self.size);
    at_first = turn == 0 ? free_gpu_bytes() : at_first;
    expect(free_gpu_bytes() + kSlackBytes > at_first, at_first - free_gpu_bytes(),
           " bytes have gone by turn ", turn);
    check(ncclCommDestroy(comm));
  }
}

void strangers_do_not_disturb_a_meeting(Rank& self) {
  const ncclUniqueId id = self.next_id();
  ml::nccl::Invitation invitation;
  std::memcpy(static_cast<void*>(&invitation), &id, sizeof(invitation));
  const ml::nccl::Request without_the_secret{.rank = self.rank, .size = 9};
  const std::string_view forged(reinterpret_cast<const char*>(&without_the_secret),
                                sizeof(without_the_secret));
  for (const std::string_view bytes : {std::string_view(), std::string_view("GET / HTTP/1.1\r\n"), forged}) {
    const int stranger = socket(invitation.address.get()->sa_family, SOCK_STREAM, 0);  // it stays open
    expect(connect(stranger, invitation.address.get(), invitation.address.size) == 0,
           "the listener is not there");
    expect(write(stranger, bytes.data(), bytes.size()) >= 0, "the listener has hung up too soon");
  }
  ncclComm_t comm = nullptr;
  check(ncclCommInitRank(&comm, self.size, id, self.rank));
  expect_sum(self, comm, 1, self.size);
  check(ncclCommDestroy(comm));
}

}  // namespace

std::span<const Scenario> communicator_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"SplitsFollowColoursAndKeysAndMakeNoStrayContext",
       splits_follow_colours_and_keys_and_make_no_stray_context},
      {"OneThreadDrivesAllRanks", one_thread_drives_all_ranks},
      {"AProcessMayHaveSomeOfTheRanks", a_process_may_have_some_of_the_ranks},
      {"ASetUpMayGoOnInTheBackground", a_set_up_may_go_on_in_the_background},
      {"RegisteredBuffersWorkAsOthersDo", registered_buffers_work_as_others_do},
      {"CommunicatorsComeAndGoWithoutTakingMoreMemory", communicators_come_and_go_without_taking_more_memory},
      {"StrangersDoNotDisturbAMeeting", strangers_do_not_disturb_a_meeting},
  };
  return kScenarios;
}

}  // namespace weft::test
