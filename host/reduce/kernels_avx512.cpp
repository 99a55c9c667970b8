#include "host/reduce/kernels.h"

namespace weft {

ReduceKernel find_avx512_kernel(Reduction reduction) {
  return find_kernel<64>(reduction);
}

}  // namespace weft
