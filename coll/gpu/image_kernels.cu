// The entry points for images that share a context. Each row of the grid is one image's launch. Long
// parameters would slow down the launch of a single rank, which therefore has its own.

#include "coll/gpu/direct.cuh"
#include "coll/gpu/one_shot.cuh"
#include "coll/gpu/two_shot.cuh"

namespace weft::coll::gpu {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_images_packets(const __grid_constant__ ImageArguments images) {
  const KernelArguments& call = images.calls[blockIdx.y];
  Session::run<OneShot<true>>(call, PlainBuffers(call));
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_images_one_shot(const __grid_constant__ ImageArguments images) {
  const KernelArguments& call = images.calls[blockIdx.y];
  Session::run<OneShot<false>>(call, PlainBuffers(call));
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_images_two_shot(const __grid_constant__ ImageArguments images) {
  Session::run<TwoShot>(images.calls[blockIdx.y]);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_images_direct(const __grid_constant__ ImageArguments images) {
  Session::run<Direct>(images.calls[blockIdx.y]);
}

}  // namespace weft::coll::gpu
