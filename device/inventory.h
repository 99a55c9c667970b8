#pragma once

#include <vector>

#include "host/base/status.h"
#include "host/topology/gpu.h"

// Which GPUs this process can use. Both calls initialise the driver, which takes time, starts threads and
// fixes CUDA_VISIBLE_DEVICES for the process. Neither creates a context. This header needs none of CUDA's.

namespace weft::device {

// In CUDA's order. No GPU is a failure, which says why.
Result<std::vector<Gpu>> list_gpus();

// The same test, without the list.
Status check_for_gpu();

}  // namespace weft::device
