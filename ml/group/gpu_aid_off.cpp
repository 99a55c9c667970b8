#include "ml/group/gpu_aid.h"

namespace weft::ml {

Result<std::unique_ptr<GpuAid>> GpuAid::open(int /*ordinal*/) {
  return error(Code::kUnsupported,
               "Weft was built without GPU support; install it again where nvcc is found");
}

}  // namespace weft::ml
