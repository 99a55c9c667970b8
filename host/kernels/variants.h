#pragma once

#include "host/kernels/kernels.h"

namespace weft {

// Each has a source file that is compiled for its instruction set. The loops have internal linkage and call
// no inline function from elsewhere, so that the linker cannot put one variant's code in another's place.
extern const CpuKernels kPortableKernels;
extern const CpuKernels kAvx2Kernels;
extern const CpuKernels kAvx512Kernels;

}  // namespace weft
