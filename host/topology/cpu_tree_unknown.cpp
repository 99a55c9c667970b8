// Built when hwloc is missing.

#include "host/topology/cpu_tree.h"

namespace weft {

Result<CpuTree> read_cpu_tree(const CpuSet& allowed, const std::string& /*synthetic*/) {
  return CpuTree{.cpus = allowed};
}

}  // namespace weft
