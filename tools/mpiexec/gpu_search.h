#pragma once

#include "tools/mpiexec/options.h"

namespace weft::launcher {

// For --gpu-per-rank, fills in the UUIDs and bus ids of the GPUs that the launcher's environment leaves
// visible; at least one. A short-lived child asks the driver, whose threads and descriptors must not be in
// the process that forks the ranks.
Status find_gpus(Options& options);

}  // namespace weft::launcher
