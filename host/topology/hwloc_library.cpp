#include "host/topology/hwloc_library.h"

#include <dlfcn.h>

#include <optional>

#include "host/topology/machine.h"

namespace weft {
namespace {

template <typename Function>
bool find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

std::optional<Hwloc> open_hwloc() {
  void* library = dlopen(WEFT_HWLOC_SONAME, RTLD_NOW | RTLD_GLOBAL);  // its plug-ins look for it there
  if (library == nullptr) {
    return std::nullopt;
  }
  Hwloc calls{};
  find(library, "hwloc_topology_set_components", calls.topology_set_components);
  const bool is_complete =
      find(library, "hwloc_bitmap_first", calls.bitmap_first) &&
      find(library, "hwloc_bitmap_isset", calls.bitmap_isset) &&
      find(library, "hwloc_bitmap_next", calls.bitmap_next) &&
      find(library, "hwloc_get_obj_by_depth", calls.get_obj_by_depth) &&
      find(library, "hwloc_get_type_depth", calls.get_type_depth) &&
      find(library, "hwloc_topology_destroy", calls.topology_destroy) &&
      find(library, "hwloc_topology_init", calls.topology_init) &&
      find(library, "hwloc_topology_load", calls.topology_load) &&
      find(library, "hwloc_topology_set_flags", calls.topology_set_flags) &&
      find(library, "hwloc_topology_set_io_types_filter", calls.topology_set_io_types_filter) &&
      find(library, "hwloc_topology_set_synthetic", calls.topology_set_synthetic) &&
      find(library, "hwloc_topology_set_xml", calls.topology_set_xml);
  return is_complete ? std::optional(calls) : std::nullopt;
}

const std::optional<Hwloc>& opened() {
  static const std::optional<Hwloc> kCalls = open_hwloc();
  return kCalls;
}

}  // namespace

bool has_hwloc() {
  return opened().has_value();
}

const Hwloc& hwloc() {
  return *opened();
}

}  // namespace weft
