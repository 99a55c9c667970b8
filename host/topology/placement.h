#pragma once

#include <string>
#include <vector>

#include "host/topology/cpu_tree.h"

namespace weft {

// Divides `allowed` into one share for each rank. Shares are made of whole cores, do not overlap, leave no
// core out, and straddle no package or cache that they need not; neighbouring ranks get neighbouring shares.
// There are no shares, and so no binding, for a single rank, for more ranks than cores, and without hwloc.
// `synthetic` is as for read_cpu_tree().
Result<std::vector<CpuSet>> share_cpus(const CpuSet& allowed, int rank_count,
                                       const std::string& synthetic = {});

// The same for a tree with a core for each rank. A single rank gets all of it.
std::vector<CpuSet> share_cores(const CpuTree& tree, int rank_count);

}  // namespace weft
