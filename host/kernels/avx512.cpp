#include "host/kernels/copy_loops.h"
#include "host/kernels/narrow_loops.h"
#include "host/kernels/reduce_loops.h"
#include "host/kernels/variants.h"

namespace weft {

constinit const CpuKernels kAvx512Kernels = {"AVX-512",         find_reduce_kernel<64>, copy_lines<64>,
                                             stream_lines<64>,  refill_lines<64>,       widen_floats<64>,
                                             narrow_floats<64>, sum_narrow<64>};

}  // namespace weft
