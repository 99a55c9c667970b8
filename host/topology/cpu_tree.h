#pragma once

#include <string>
#include <vector>

#include "host/topology/cpu_set.h"

namespace weft {

// A part of the machine: all of it, a package, the cores under one cache, or (with no parts) one core.
struct CpuTree {
  CpuSet cpus;
  int core_count = 0;
  std::vector<CpuTree> parts;
};

// The parts of a machine that hold a CPU of `allowed`. The machine is this one, or the one that `synthetic`
// describes in hwloc's notation, such as "pack:2 core:4 pu:2". Without hwloc, the tree has no cores.
Result<CpuTree> read_cpu_tree(const CpuSet& allowed, const std::string& synthetic = {});

}  // namespace weft
