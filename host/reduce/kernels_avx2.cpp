#include "host/reduce/kernels.h"

namespace weft {

ReduceKernel find_avx2_kernel(Reduction reduction) {
  return find_kernel<32>(reduction);
}

}  // namespace weft
