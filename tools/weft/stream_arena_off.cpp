// Built when CUDA is missing.

#include "device/inventory.h"
#include "tools/weft/arena.h"

namespace weft::tools {

Result<std::unique_ptr<Arena>> open_stream_arena(runtime::Instance& /*instance*/) {
  return device::check_for_gpu();
}

}  // namespace weft::tools
