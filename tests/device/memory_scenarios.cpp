// Kinds of memory, the program's contexts, and the operations that are staged through the host.

#include <array>
#include <future>
#include <list>
#include <set>

#include "host/base/bytes.h"
#include "tests/device/job.h"
#include "tests/gpusim/lent_addresses.h"

namespace weft::test {
namespace {

// Several times the pinned ring of the tests' settings.
constexpr std::size_t kPipelinedCount = 100003;

CUcontext current_context() {
  CUcontext context = nullptr;
  check(driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")(&context), "cuCtxGetCurrent");
  return context;
}

// Each rank sends to the next.
void check_ring(const Job& job, std::size_t count, Memory sent_from, Memory received_in) {
  const Problem problem = new_problem(count);
  const int previous = (job.rank + job.size - 1) % job.size;
  const TestBuffer outgoing(sent_from, problem.size_bytes(), 4);
  const TestBuffer incoming(received_in, problem.size_bytes());
  outgoing.write(problem.input(job.rank));
  MPI_Sendrecv(outgoing.data(), static_cast<int>(count), MPI_INT, (job.rank + 1) % job.size, 0,
               incoming.data(), static_cast<int>(count), MPI_INT, previous, 0, job.comm, MPI_STATUS_IGNORE);
  expect_same(incoming.read(), problem.input(previous), concat("a message of ", problem.describe()));
}

void kernels_take_every_kind_of_gpu_memory(const Job& job) {
  const std::vector<Memory> memories = gpu_memories();
  for (std::size_t turn = 0; turn < memories.size(); ++turn) {
    check_both_algorithms(job,
                          {.input = memories[(turn + job.rank) % memories.size()], .output = memories[turn]});
  }
}

void one_host_buffer_makes_all_ranks_stage(const Job& job) {
  for (const Memory host : {Memory::kPageable, Memory::kPinned}) {
    const Memory odd_one = job.rank == 1 ? host : Memory::kDevice;
    check_both_algorithms(job.expecting_no_kernel(), {.input = odd_one, .output = odd_one});
    check_both_algorithms(job.expecting_no_kernel(), {.input = odd_one});
    check_both_algorithms(job.expecting_no_kernel(), {.output = odd_one});
    check_both_algorithms(job);
  }
}

void a_freed_address_may_come_back(const Job& job) {
  std::set<const void*> addresses;
  const std::array<std::size_t, 4> counts{large_count(), large_count(), 4 * large_count(), kSmallCount};
  constexpr std::size_t kRounds = 8;
  for (std::size_t round = 0; round < kRounds; ++round) {
    const Problem problem = new_problem(counts[round % counts.size()]);
    const TestBuffer buffer(Memory::kDevice, problem.size_bytes());
    addresses.insert(buffer.data());
    buffer.write(problem.input(job.rank));
    MPI_Allreduce(MPI_IN_PLACE, buffer.data(), static_cast<int>(problem.count), MPI_INT, MPI_SUM, job.comm);
    expect_same(buffer.read(), problem.result(job.size), problem.describe());
  }
  expect(addresses.size() < kRounds, "no address came back, so nothing was tested");
}

void messages_pass_between_any_two_memories(const Job& job) {
  for (const std::size_t count : {std::size_t{2}, kPipelinedCount}) {
    for (const Memory memory : gpu_memories()) {
      check_ring(job, count, memory, memory);
    }
    for (const Memory host : {Memory::kPageable, Memory::kPinned}) {
      check_ring(job, count, host, Memory::kDevice);
      check_ring(job, count, Memory::kDevice, host);
    }
    check_ring(Job::over(MPI_COMM_SELF, true), count, Memory::kDevice, Memory::kDevice);
  }
}

void a_message_may_replace_the_one_sent(const Job& job) {
  const int previous = (job.rank + job.size - 1) % job.size;
  for (const int count : {2, static_cast<int>(kPipelinedCount)}) {
    const Problem problem = new_problem(count);
    const TestBuffer buffer(Memory::kDevice, problem.size_bytes());
    buffer.write(problem.input(job.rank));
    MPI_Sendrecv_replace(buffer.data(), count, MPI_INT, (job.rank + 1) % job.size, 0, previous, 0, job.comm,
                         MPI_STATUS_IGNORE);
    expect_same(buffer.read(), problem.input(previous), problem.describe());
  }
}

void many_messages_may_be_in_flight(const Job& job) {
  const int previous = (job.rank + job.size - 1) % job.size;
  std::vector<Problem> problems;
  std::list<TestBuffer> outgoing;
  std::list<TestBuffer> incoming;
  std::vector<MPI_Request> requests;
  for (int count = 1; count < 100000; count *= 3) {
    const Problem& problem = problems.emplace_back(new_problem(count));
    outgoing.emplace_back(Memory::kDevice, problem.size_bytes()).write(problem.input(job.rank));
    incoming.emplace_back(Memory::kDevice, problem.size_bytes());
    MPI_Isend(outgoing.back().data(), count, MPI_INT, (job.rank + 1) % job.size, 0, job.comm,
              &requests.emplace_back());
    MPI_Irecv(incoming.back().data(), count, MPI_INT, previous, 0, job.comm, &requests.emplace_back());
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  auto received = incoming.begin();
  for (const Problem& problem : problems) {
    expect_same((received++)->read(), problem.input(previous), problem.describe());
  }
}

void other_collectives_take_gpu_buffers(const Job& job) {
  for (const int count : {1, static_cast<int>(kPipelinedCount)}) {
    const Problem problem = new_problem(count);
    const TestBuffer input(Memory::kDevice, problem.size_bytes());
    const TestBuffer output(Memory::kDevice, problem.size_bytes());
    input.write(problem.input(job.rank));

    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(input.data(), output.data(), count, MPI_INT, MPI_SUM, job.comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_same(output.read(), problem.result(job.size), concat("MPI_Iallreduce of ", problem.describe()));

    MPI_Bcast(input.data(), count, MPI_INT, job.size - 1, job.comm);
    expect_same(input.read(), problem.input(job.size - 1), concat("MPI_Bcast of ", problem.describe()));
  }
}

void a_thread_needs_no_current_context(const Job& job) {
  for (const Memory memory : gpu_memories()) {
    const Problem problem = new_problem(kSmallCount);
    const TestBuffer buffer(memory, problem.size_bytes());
    buffer.write(problem.input(job.rank));
    std::async(std::launch::async, [&] {
      MPI_Allreduce(MPI_IN_PLACE, buffer.data(), kSmallCount, MPI_INT, MPI_SUM, job.comm);
      job.expect_path(problem.size_bytes());
      MPI_Bcast(buffer.data(), kSmallCount, MPI_INT, 0, job.comm);
      expect(current_context() == nullptr, "a call left a context current");
    }).get();
    expect_same(buffer.read(), problem.result(job.size), problem.describe());
  }
}

void only_the_programs_gpu_has_a_context(const Job& job) {
  CUcontext before = current_context();
  check_both_algorithms(job);
  check_ring(job, kSmallCount, Memory::kDevice, Memory::kDevice);
  expect(current_context() == before, "a call changed the current context");
  int devices = 0;
  check(cudaGetDeviceCount(&devices), "cudaGetDeviceCount");
  const auto get_state = driver_function<decltype(cuDevicePrimaryCtxGetState)>("cuDevicePrimaryCtxGetState");
  for (int device = 0; device < devices; ++device) {
    unsigned int flags = 0;
    int active = 0;
    check(get_state(device, &flags, &active), "cuDevicePrimaryCtxGetState");
    expect((active != 0) == (device == job.rank % devices), "the context of GPU ", device, " has state ",
           active);
  }
}

void ranks_may_move_to_other_gpus(const Job& job) {
  for (const int shift : {0, 1, 0}) {
    select_gpu(shift);
    check_both_algorithms(Job::over(job.comm, job.staged));
    check_ring(job, kSmallCount, Memory::kDevice, Memory::kDevice);
  }
}

// It ends with a reset, as programs do that reset their device before MPI_Finalize.
void the_program_may_reset_its_gpu(const Job& job) {
  for (int round = 0; round < 2; ++round) {
    select_gpu();
    check_both_algorithms(job);
    check_ring(job, kSmallCount, Memory::kDevice, Memory::kDevice);
    if (round == 1 || job.rank == 1) {
      check(cudaDeviceReset(), "cudaDeviceReset");
    }
  }
}

// Sends from the front of `memory` and receives behind that, to the rank itself and to the next.
void check_messages_at(const Job& job, void* memory, std::size_t most_bytes) {
  void* const behind = static_cast<std::byte*>(memory) + most_bytes;
  for (const int distance : {0, 1}) {
    for (const std::size_t size_bytes : {std::size_t{288}, most_bytes}) {
      const Problem problem = new_problem(size_bytes / sizeof(int));
      const int count = static_cast<int>(problem.count);
      const int sender = (job.rank + job.size - distance) % job.size;
      Data data = problem.input(job.rank);
      check(cudaMemcpy(memory, data.data(), size_bytes, cudaMemcpyDefault), "cudaMemcpy");
      MPI_Sendrecv(memory, count, MPI_INT, (job.rank + distance) % job.size, 0, behind, count, MPI_INT,
                   sender, 0, job.comm, MPI_STATUS_IGNORE);
      check(cudaMemcpy(data.data(), behind, size_bytes, cudaMemcpyDefault), "cudaMemcpy");
      expect_same(data, problem.input(sender), problem.describe());
    }
  }
}

void an_address_may_pass_between_gpu_and_host(const Job& job) {
  constexpr std::size_t kBytes = 256 * kKiB;
  void* first = nullptr;
  check(cudaMalloc(&first, 2 * kBytes), "cudaMalloc");
  check_messages_at(job, first, kBytes);
  check(cudaFree(first), "cudaFree");
  {
    const gpusim::LentAddresses on_host(first, 2 * kBytes);
    check_messages_at(job, first, kBytes);
  }
  // Mappings that have been closed meanwhile may have left room at lower addresses.
  std::vector<void*> allocations;
  do {
    check(cudaMalloc(&allocations.emplace_back(), 2 * kBytes), "cudaMalloc");
  } while (allocations.back() < first);
  expect(allocations.back() == first, "the address did not come back, so nothing was tested");
  check_messages_at(job, first, kBytes);
  for (void* allocation : allocations) {
    check(cudaFree(allocation), "cudaFree");
  }
}

// Small messages from the host end at their sender before their copies to the GPU have begun.
void finalizing_fills_freed_receives(const Job& job) {
  constexpr int kMessages = 64;
  const Problem problem = new_problem(kMessages * kSmallCount);
  const Data sent = problem.input(job.rank);
  const TestBuffer received(Memory::kDevice, problem.size_bytes());
  const auto offset = [](int message) { return message * kSmallCount * sizeof(int); };
  MPI_Request request = MPI_REQUEST_NULL;
  for (int message = 0; message < kMessages; ++message) {
    MPI_Send(&sent[offset(message)], kSmallCount, MPI_INT, next_of(job), 0, job.comm);
  }
  MPI_Barrier(job.comm);
  for (int message = 0; message < kMessages; ++message) {
    MPI_Irecv(received.data() + offset(message), kSmallCount, MPI_INT, previous_of(job), 0, job.comm,
              &request);
    MPI_Request_free(&request);
  }
  MPI_Irecv(nullptr, 0, MPI_INT, previous_of(job), 1, job.comm, &request);  // which nothing matches
  MPI_Request_free(&request);
  MPI_Finalize();
  expect_same(received.read(), problem.input(previous_of(job)), "what the freed receives got");
  leave("all messages landed");
}

}  // namespace

std::span<const Scenario> memory_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"KernelsTakeEveryKindOfGpuMemory", kernels_take_every_kind_of_gpu_memory},
      {"OneHostBufferMakesAllRanksStage", one_host_buffer_makes_all_ranks_stage},
      {"AFreedAddressMayComeBack", a_freed_address_may_come_back},
      {"AnAddressMayPassBetweenGpuAndHost", an_address_may_pass_between_gpu_and_host},
      {"FinalizingFillsFreedReceives", finalizing_fills_freed_receives},
      {"MessagesPassBetweenAnyTwoMemories", messages_pass_between_any_two_memories},
      {"AMessageMayReplaceTheOneSent", a_message_may_replace_the_one_sent},
      {"ManyMessagesMayBeInFlight", many_messages_may_be_in_flight},
      {"OtherCollectivesTakeGpuBuffers", other_collectives_take_gpu_buffers},
      {"AThreadNeedsNoCurrentContext", a_thread_needs_no_current_context},
      {"OnlyTheProgramsGpuHasAContext", only_the_programs_gpu_has_a_context},
      {"RanksMayMoveToOtherGpus", ranks_may_move_to_other_gpus},
      {"TheProgramMayResetItsGpu", the_program_may_reset_its_gpu},
  };
  return kScenarios;
}

}  // namespace weft::test
