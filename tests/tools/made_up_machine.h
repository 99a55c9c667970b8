#pragma once

#include <string>

#include "host/topology/cpu_set.h"

namespace weft::test {

// hwloc's XML for two packages, each with a NUMA node and with a core for each of its CPUs. The GPUs have the
// bus ids of the simulator's first four.
//
//   package 0   host bridge - switch - GPU 03, mlx5_0 (InfiniBand)
//                           - switch - GPU 04, mlx5_1 (InfiniBand, down)
//   package 1   host bridge - switch - GPU 01, mlx5_2 (InfiniBand)
//               host bridge - switch - GPU 02, mlx5_3 (RDMA over Ethernet)
std::string two_package_machine(const CpuSet& first_package, const CpuSet& second_package);

}  // namespace weft::test
