#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/topology/gpu.h"
#include "host/topology/machine.h"

namespace weft {

// The place in a list of GPUs of a rank's own. Ranks take the list in order. With more ranks than GPUs,
// neighbouring ranks share, and no GPU has two more than another.
int gpu_of_rank(int rank, int rank_count, int gpu_count);

// Divides the allowed cores near each GPU among the ranks that use them. It fails, with the reason, where a
// rank would have no such core to itself.
Result<std::vector<CpuSet>> share_cpus_near_gpus(const Machine& machine, std::span<const Gpu> gpus,
                                                 int rank_count);

// The RDMA ports that serve a device best, such as "mlx5_0:1". None if there is nothing to choose.
std::vector<std::string> nearest_ports(const Machine& machine, const std::string& bus_id);

}  // namespace weft
