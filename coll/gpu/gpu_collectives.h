#pragma once

#include "coll/gpu/commons.h"
#include "coll/resident.h"

namespace weft::coll::gpu {

// Blocking collectives as CUDA kernels.
ResidentFactory resident_factory(std::shared_ptr<Commons> commons);

}  // namespace weft::coll::gpu
