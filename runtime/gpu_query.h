#pragma once

#include "host/base/status.h"

namespace weft::runtime {

// Whether this process can pass GPU buffers, or else why not. Any thread may ask at any time. The first call
// initialises CUDA, unless WEFT_GPU is off, and its answer stands.
const Status& check_gpu_buffers();

}  // namespace weft::runtime
