#pragma once

#include "coll/gpu/commons.h"
#include "coll/team.h"

namespace weft::coll::gpu {

// Collectives on CUDA's streams.
StreamFactory stream_factory(std::shared_ptr<Commons> commons);

}  // namespace weft::coll::gpu
