#include <cooperative_groups.h>
#include <weft/kernels.h>
#include <weft/launch.h>

#include <cstdio>
#include <weft/device.cuh>

constexpr int kThreads = 64;

__global__ void pass_on(weft::device::Window<int> inbox, weft::Rank next) {
  const auto block = cooperative_groups::this_thread_block();
  const int rank = inbox.team().rank().value;
  const weft::device::Signal arrived = inbox.team().signal(0);

  __shared__ int values[kThreads];
  values[threadIdx.x] = 100 * rank + threadIdx.x;
  inbox.put_signal(block, next, 0, {values, kThreads}, arrived.set(1));
  if (!arrived.wait_at_least(block, 1)) {
    return;  // the host reports why
  }
  if (threadIdx.x == 0) {
    printf("rank %d got %d to %d\n", rank, inbox.local()[0], inbox.local()[kThreads - 1]);
  }
}

int main() {
  weft::Runtime runtime;
  const weft::Team& world = runtime.world();
  const weft::Rank next{(world.rank().value + 1) % world.size()};

  int* memory = nullptr;
  cudaMalloc(&memory, kThreads * sizeof(int));
  const auto inbox = weft::Window<int>::register_memory(world, {memory, kThreads});
  const weft::Kernels kernels(world, {.signal_count = 1, .time_limit = std::chrono::seconds(60)});

  weft::launch(pass_on, {.blocks = 1, .threads = kThreads}, kernels.window(inbox), next);
  cudaDeviceSynchronize();
  kernels.check();

  inbox.free();
  kernels.free();
  cudaFree(memory);
}
