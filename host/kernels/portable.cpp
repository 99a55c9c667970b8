#include "host/kernels/copy_loops.h"
#include "host/kernels/narrow_loops.h"
#include "host/kernels/reduce_loops.h"
#include "host/kernels/variants.h"

namespace weft {

constinit const CpuKernels kPortableKernels = {"portable",        find_reduce_kernel<16>, copy_lines<16>,
                                               stream_lines<16>,  refill_lines<16>,       widen_floats<16>,
                                               narrow_floats<16>, sum_narrow<16>};

}  // namespace weft
