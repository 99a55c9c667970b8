#pragma once

#include <vector>

#include "host/base/status.h"
#include "host/topology/gpu.h"

namespace weft::launcher {

// The UUIDs and bus ids of the GPUs that the launcher's environment leaves visible; at least one. A
// short-lived child asks the driver, whose threads and descriptors must not be in the process that forks the
// ranks.
Result<std::vector<Gpu>> search_for_gpus();

}  // namespace weft::launcher
