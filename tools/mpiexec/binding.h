#pragma once

#include <vector>

#include "host/topology/machine.h"
#include "tools/mpiexec/placement_flags.h"

namespace weft::launcher {

// The allowed CPUs of each unit that has some.
std::vector<CpuSet> units_of(const Machine& machine, Unit unit);

// Gives each rank the units that --bind-to asks for, starting where its share does. With no `shares`, the
// ranks are spread evenly, and so may meet on a unit.
Result<std::vector<CpuSet>> bind_to_units(const Machine& machine, const Placement& placement,
                                          std::vector<CpuSet> shares, int rank_count);

}  // namespace weft::launcher
