#include "device/copy_layouts.cuh"

using weft::device::CopyArguments;
using weft::device::kCopyThreads;

extern "C" __global__ void __launch_bounds__(kCopyThreads)
    weft_copy_layouts(const __grid_constant__ CopyArguments call) {
  weft::device::copy_layouts(call.to, call.from, 0, call.size_bytes, blockIdx.x * kCopyThreads + threadIdx.x,
                             gridDim.x * kCopyThreads);
}
