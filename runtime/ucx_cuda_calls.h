#pragma once

#include <memory>

#include "ucx_backend/cuda_calls.h"

namespace weft::runtime {

// Null without a driver. Only a build with CUDA defines it.
std::unique_ptr<ucx::CudaCalls> open_cuda_calls();

}  // namespace weft::runtime
