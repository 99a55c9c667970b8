#include "host/reduce/kernels.h"

namespace weft {

ReduceKernel find_portable_kernel(Reduction reduction) {
  return find_kernel<16>(reduction);
}

}  // namespace weft
