// Built when CUDA is missing.

#include "device/inventory.h"
#include "tools/weft/trial.h"

namespace weft::tools {

Status run_trial() {
  return device::check_for_gpu();
}

}  // namespace weft::tools
