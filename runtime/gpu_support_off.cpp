#include "runtime/gpu_support.h"
#include "runtime/instance.h"

namespace weft::runtime {

bool built_with_gpu_support() {
  return false;
}

GpuSupport open_gpu_support(const Settings& /*settings*/, Lane& /*lane*/) {
  return {};
}

}  // namespace weft::runtime
