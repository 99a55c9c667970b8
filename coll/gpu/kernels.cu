// The entry points. They are built into one image, which the library embeds and loads through the driver.

#include "coll/gpu/bundle.cuh"
#include "coll/gpu/direct.cuh"
#include "coll/gpu/one_shot.cuh"
#include "coll/gpu/ring.cuh"
#include "coll/gpu/two_shot.cuh"

namespace weft::coll::gpu {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_collective_packets(const __grid_constant__ KernelArguments call) {
  Session::run<OneShot<true>>(call, PlainBuffers(call));
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_collective_one_shot(const __grid_constant__ KernelArguments call) {
  Session::run<OneShot<false>>(call, PlainBuffers(call));
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_collective_two_shot(const __grid_constant__ KernelArguments call) {
  Session::run<TwoShot>(call);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_collective_ring(const __grid_constant__ KernelArguments call) {
  Session::run<Ring>(call);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_collective_direct(const __grid_constant__ KernelArguments call) {
  Session::run<Direct>(call);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_collective_bundle(const __grid_constant__ KernelArguments call,
                           const __grid_constant__ Bundle bundle) {
  Session::run<OneShot<true, BundledBuffers>>(call, BundledBuffers(bundle));
}

// Writes one word to every rank, and waits for nothing.
extern "C" __global__ void weft_trial_write(const __grid_constant__ KernelArguments call) {
  if (threadIdx.x < call.ranks) {
    store_release(&control_of(call, threadIdx.x).trial[call.rank], call.rank + 1);
  }
}

}  // namespace weft::coll::gpu
