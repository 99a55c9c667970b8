// The entry points. They are built into one image, which the library embeds and loads through the driver.

#include "coll/gpu/one_shot.cuh"
#include "coll/gpu/two_shot.cuh"

using weft::coll::gpu::kBlockThreads;
using weft::coll::gpu::KernelArguments;

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_allreduce_one_shot(const __grid_constant__ KernelArguments call) {
  weft::coll::gpu::OneShot(call).run();
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_allreduce_two_shot(const __grid_constant__ KernelArguments call) {
  weft::coll::gpu::TwoShot(call).run();
}

// Writes one word to every rank, and waits for nothing.
extern "C" __global__ void weft_trial_write(const __grid_constant__ KernelArguments call) {
  if (threadIdx.x < call.ranks) {
    weft::coll::gpu::store_release(&weft::coll::gpu::control_of(call, threadIdx.x).trial[call.rank],
                                   call.rank + 1);
  }
}
