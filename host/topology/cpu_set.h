#pragma once

#include <string>
#include <vector>

#include "host/base/status.h"

namespace weft {

// Hardware threads, by the kernel's numbers, in rising order.
using CpuSet = std::vector<int>;

// Where the calling thread may run, given its affinity and its cpuset. Empty if the kernel does not say.
CpuSet allowed_cpus();

// Confines the calling thread, and all that it starts from now on.
Status bind_to(const CpuSet& cpus);

CpuSet common_cpus(const CpuSet& one, const CpuSet& other);

// Such as "0-3,8".
std::string describe(const CpuSet& cpus);

}  // namespace weft
