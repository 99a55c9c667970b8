#include "host/kernels/copy_loops.h"
#include "host/kernels/narrow_loops.h"
#include "host/kernels/reduce_loops.h"
#include "host/kernels/variants.h"

namespace weft {

constinit const CpuKernels kAvx2Kernels = {
    "AVX2",           find_reduce_kernel<32>, copy_lines<32>,    stream_lines<32>,
    refill_lines<32>, widen_floats<32>,       narrow_floats<32>, sum_narrow<32>};

}  // namespace weft
