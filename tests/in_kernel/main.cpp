// usage: mpiexec -n N in_kernel_scenarios SCENARIO...
//
// Runs the named scenarios in turn, on real or simulated GPUs.

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "tests/in_kernel/scenario.h"

namespace weft::test::in_kernel {
namespace {

void select_gpu(int rank) {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaErrorNoDevice) {
    expect(devices > 0, "CUDA does not start");
    check(cudaSetDevice(rank % devices), "cudaSetDevice");
  }
}

void run(const Job& job, const char* name) {
  const auto start = std::chrono::steady_clock::now();
  try {
    select_gpu(job.rank);
    Scenarios::named(name).run(job);
    job.world.barrier();
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s failed in rank %d with seed %llu: %s\n", name, job.rank, job.seed,
                 failure.what());
    std::_Exit(1);
  }
  if (job.rank == 0) {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("%s passed in %.2f s\n", name, time.count());
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace weft::test::in_kernel

int main(int argc, char** argv) {
  weft::Runtime runtime({.counters = true});
  const weft::Team& world = runtime.world();
  const char* seed = std::getenv("GPUSIM_SEED");
  const weft::test::in_kernel::Job job{runtime, world, world.rank().value, world.size(),
                                       seed != nullptr ? std::strtoull(seed, nullptr, 10) : 1};
  for (int index = 1; index < argc; ++index) {
    weft::test::in_kernel::run(job, argv[index]);
  }
  return 0;
}
