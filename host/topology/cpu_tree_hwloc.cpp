#include <hwloc.h>

#include <memory>

#include "host/topology/cpu_tree.h"

namespace weft {
namespace {

CpuTree subtree(const hwloc_obj& object, const CpuSet& allowed) {
  CpuTree tree;
  for (const int cpu : allowed) {
    if (hwloc_bitmap_isset(object.cpuset, static_cast<unsigned>(cpu)) != 0) {
      tree.cpus.push_back(cpu);
    }
  }
  // Some virtual machines show hardware threads but no cores.
  if (object.type == HWLOC_OBJ_CORE || object.type == HWLOC_OBJ_PU) {
    tree.core_count = tree.cpus.empty() ? 0 : 1;
    return tree;
  }
  for (const hwloc_obj* child = object.first_child; child != nullptr; child = child->next_sibling) {
    if (CpuTree part = subtree(*child, tree.cpus); part.core_count > 0) {
      tree.core_count += part.core_count;
      tree.parts.push_back(std::move(part));
    }
  }
  return tree;
}

}  // namespace

Result<CpuTree> read_cpu_tree(const CpuSet& allowed, const std::string& synthetic) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) {
    return errno_error("hwloc cannot start");
  }
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology, hwloc_topology_destroy);
  if (!synthetic.empty() && hwloc_topology_set_synthetic(topology, synthetic.c_str()) != 0) {
    return error(Code::kInvalidArgument, quote(synthetic), " does not describe a machine");
  }
#if HWLOC_API_VERSION >= 0x00020300
  // Otherwise hwloc visits every CPU, allowed or not, to ask for its identity.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
#endif
  if (hwloc_topology_load(topology) != 0) {
    return errno_error("hwloc cannot read the machine's topology");
  }
  return subtree(*hwloc_get_root_obj(topology), allowed);
}

}  // namespace weft
