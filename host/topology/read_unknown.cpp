// Built when hwloc is missing.

#include "host/topology/machine.h"

namespace weft {

bool has_hwloc() {
  return false;
}

Result<CpuTree> read_cpu_tree(const CpuSet& allowed, const std::string& /*synthetic*/) {
  return CpuTree{.cpus = allowed};
}

Result<Machine> read_machine(const CpuSet& allowed, const std::string& /*xml_file*/) {
  return Machine{.allowed = {.cpus = allowed}};
}

}  // namespace weft
