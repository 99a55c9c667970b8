// Built when CUDA is missing.

#include "device/inventory.h"

namespace weft::device {

Result<std::vector<Gpu>> list_gpus() {
  return check_for_gpu();
}

Status check_for_gpu() {
  return error(Code::kUnsupported, "this build of Weft has no CUDA support");
}

}  // namespace weft::device
