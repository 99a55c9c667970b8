#pragma once

#include <hwloc.h>

namespace weft {

// hwloc is opened at run time, so that a package of Weft starts on a machine that lacks it.
struct Hwloc {
  decltype(&hwloc_bitmap_first) bitmap_first;
  decltype(&hwloc_bitmap_isset) bitmap_isset;
  decltype(&hwloc_bitmap_next) bitmap_next;
  decltype(&hwloc_get_obj_by_depth) get_obj_by_depth;
  decltype(&hwloc_get_type_depth) get_type_depth;
  decltype(&hwloc_topology_destroy) topology_destroy;
  decltype(&hwloc_topology_init) topology_init;
  decltype(&hwloc_topology_load) topology_load;
  decltype(&hwloc_topology_set_flags) topology_set_flags;
  decltype(&hwloc_topology_set_io_types_filter) topology_set_io_types_filter;
  decltype(&hwloc_topology_set_synthetic) topology_set_synthetic;
  decltype(&hwloc_topology_set_xml) topology_set_xml;
  // Null before hwloc 2.1.
  int (*topology_set_components)(hwloc_topology_t topology, unsigned long flags, const char* name);
};

// Only where has_hwloc().
const Hwloc& hwloc();

}  // namespace weft
