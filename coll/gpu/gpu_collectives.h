#pragma once

#include "coll/resident.h"
#include "host/settings/settings.h"

namespace weft::device {
class CudaSpace;
}

namespace weft::coll::gpu {

// Collectives as CUDA kernels. `space` outlives the factory and all that it makes.
ResidentFactory resident_factory(device::CudaSpace& space, const Settings& settings);

}  // namespace weft::coll::gpu
