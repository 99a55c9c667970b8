#pragma once

#include <memory>

#include "device/cuda_space.h"
#include "device/endpoint/gpu_side.h"
#include "host/settings/settings.h"

namespace weft {
class Lane;
}

namespace weft::device::endpoint {

// Calls nothing of the driver yet. The arguments outlive the result.
std::unique_ptr<GpuSides> make_cuda_sides(Lane& lane, CudaSpace& space, const Settings& settings);

}  // namespace weft::device::endpoint
