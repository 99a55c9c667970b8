// usage: mpiexec -n N gpu_scenarios [--staged] SCENARIO...
//
// Runs the named scenarios in turn, on real or simulated GPUs. --staged expects that no kernel runs.

#include <cstdio>

#include "tests/device/job.h"

namespace weft::test {
namespace {

// Unlike the scenarios, these choose no GPU.
constexpr std::string_view kOneWithoutGpu = "ARankMayHaveNoGpu";
constexpr std::string_view kHostOnly = "AHostOnlyProgramLeavesCudaAlone";

void a_host_only_program_leaves_cuda_alone() {
  std::vector<int> numbers(100000, 1);
  MPI_Allreduce(MPI_IN_PLACE, numbers.data(), static_cast<int>(numbers.size()), MPI_INT, MPI_SUM,
                MPI_COMM_WORLD);
  int devices = 0;
  const CUresult result = driver_function<decltype(cuDeviceGetCount)>("cuDeviceGetCount")(&devices);
  expect(result == CUDA_ERROR_NOT_INITIALIZED, "CUDA was initialised: the driver says ",
         static_cast<int>(result));
}

// Rank 1 sees no GPU, and returns what rank 0 sends from its own.
void a_rank_may_have_no_gpu() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const Problem problem = new_problem(100003);
  const int count = static_cast<int>(problem.count);
  if (rank == 1) {
    int devices = 0;
    expect(cudaGetDeviceCount(&devices) == cudaErrorNoDevice, "rank 1 has a GPU");
    Data data(problem.size_bytes());
    MPI_Recv(data.data(), count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(data.data(), count, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return;
  }
  const TestBuffer sent(Memory::kDevice, problem.size_bytes());
  const TestBuffer received(Memory::kDevice, problem.size_bytes());
  sent.write(problem.input(0));
  MPI_Sendrecv(sent.data(), count, MPI_INT, 1, 0, received.data(), count, MPI_INT, 1, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  expect_same(received.read(), problem.input(0), problem.describe());
}

void run_scenario(std::string_view name, bool staged) {
  if (name == kHostOnly) {
    a_host_only_program_leaves_cuda_alone();
    return;
  }
  if (name == kOneWithoutGpu) {
    a_rank_may_have_no_gpu();
    return;
  }
  for (const auto scenarios : {allreduce_scenarios(),     collective_scenarios(), copy_scenarios(),
                               kernel_scenarios(),        memory_scenarios(),     transfer_scenarios(),
                               ucx_scenarios(),           window_scenarios(),     job_scenarios(),
                               stream_scenarios(),        stream_blame(),         stream_collectives(),
                               stream_failures(),         mapper_scenarios(),     driver_probes(),
                               mpi_stream_collectives(),  nccl_scenarios(),       switch_scenarios(),
                               stream_kernel_scenarios(), image_scenarios(),      enqueue_scenarios()}) {
    for (const Scenario& scenario : scenarios) {
      if (scenario.name == name) {
        select_gpu();
        scenario.run(Job::over(MPI_COMM_WORLD, staged));
        return;
      }
    }
  }
  expect(false, "there is no such scenario");
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // A scenario may leave MPI_COMM_WORLD in a failed state.
  MPI_Comm healthy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &healthy);
  const bool staged = argc > 1 && std::string_view(argv[1]) == "--staged";
  for (int index = staged ? 2 : 1; index < argc; ++index) {
    try {
      weft::test::run_scenario(argv[index], staged);
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "%s failed in rank %d: %s\n", argv[index], rank, failure.what());
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Barrier(healthy);
    if (rank == 0) {
      std::printf("%s passed\n", argv[index]);
      std::fflush(stdout);
    }
  }
  MPI_Comm_free(&healthy);
  MPI_Finalize();
  return 0;
}
