#include <array>
#include <cstdio>
#include <memory>
#include <span>

#include "host/topology/hwloc_library.h"
#include "host/topology/machine.h"

namespace weft {
namespace {

using Topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

Result<Topology> create_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc().topology_init(&topology) != 0) {
    return errno_error("hwloc cannot start");
  }
#if HWLOC_API_VERSION >= 0x00020300
  // Otherwise hwloc visits every CPU, allowed or not, to ask for its identity.
  hwloc().topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
#endif
  return Topology(topology, hwloc().topology_destroy);
}

Status load(hwloc_topology_t topology) {
  return hwloc().topology_load(topology) == 0 ? Status()
                                              : errno_error("hwloc cannot read the machine's topology");
}

void ask_for_devices(hwloc_topology_t topology) {
  hwloc().topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
#if HWLOC_API_VERSION >= 0x00020100
  // These would start the GPUs' drivers, and their threads, in this process.
  for (const char* component : {"cuda", "nvml", "opencl", "gl", "rsmi", "levelzero"}) {
    if (hwloc().topology_set_components != nullptr) {
      hwloc().topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
    }
  }
#endif
}

CpuTree subtree(const hwloc_obj& object, const CpuSet& allowed) {
  CpuTree tree;
  for (const int cpu : allowed) {
    if (hwloc().bitmap_isset(object.cpuset, static_cast<unsigned>(cpu)) != 0) {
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

CpuSet cpus_of(const hwloc_obj& object) {
  CpuSet cpus;
  for (int cpu = hwloc().bitmap_first(object.cpuset); cpu >= 0;
       cpu = hwloc().bitmap_next(object.cpuset, cpu)) {
    cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<hwloc_obj_t> all_of_type(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> objects;
  const int depth = hwloc().get_type_depth(topology, type);
  for (hwloc_obj_t object = hwloc().get_obj_by_depth(topology, depth, 0); object != nullptr;
       object = object->next_cousin) {
    objects.push_back(object);
  }
  return objects;
}

std::vector<Domain> domains(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<Domain> found;
  for (const hwloc_obj* object : all_of_type(topology, type)) {
    const unsigned number =
        object->os_index != HWLOC_UNKNOWN_INDEX ? object->os_index : object->logical_index;
    found.push_back({static_cast<int>(number), cpus_of(*object), object->total_memory});
  }
  return found;
}

std::string bus_id_of(const hwloc_obj& device) {
  const auto& address = device.attr->pcidev;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", address.domain, address.bus, address.dev,
                address.func);
  return text.data();
}

Slot slot_of(const hwloc_obj& device) {
  Slot slot;
  const hwloc_obj* above = device.parent;
  for (; above->cpuset == nullptr; above = above->parent) {
    slot.bridges.insert(slot.bridges.begin(), above->gp_index);
  }
  slot.cpus = cpus_of(*above);
  return slot;
}

std::string_view port_fact(hwloc_obj_t device, int port, const char* fact) {
  const std::string name = concat("Port", port, fact);
  for (const hwloc_info_s& info : std::span(device->infos, device->infos_count)) {
    if (info.name == name) {
      return info.value;
    }
  }
  return "";
}

void read_rdma_ports(hwloc_obj_t device, NetworkCard& card) {
  constexpr std::string_view kActive = "4";  // IBV_PORT_ACTIVE
  card.kind = NetworkCard::Kind::kRdmaOverEthernet;
  for (int port = 1; !port_fact(device, port, "State").empty(); ++port) {
    if (port_fact(device, port, "State") == kActive) {
      card.active_ports.push_back(port);
    }
    // Only InfiniBand has local identifiers.
    if (const std::string_view identifier = port_fact(device, port, "LID");
        !identifier.empty() && identifier != "0x0") {
      card.kind = NetworkCard::Kind::kInfiniBand;
    }
  }
}

std::vector<NetworkCard> network_cards(hwloc_topology_t topology) {
  std::vector<NetworkCard> cards;
  for (hwloc_obj_t device : all_of_type(topology, HWLOC_OBJ_OS_DEVICE)) {
    const bool has_rdma = device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS;
    if (device->name == nullptr || (!has_rdma && device->attr->osdev.type != HWLOC_OBJ_OSDEV_NETWORK)) {
      continue;
    }
    NetworkCard& card = cards.emplace_back(NetworkCard{.name = device->name});
    if (device->parent->type == HWLOC_OBJ_PCI_DEVICE) {
      card.bus_id = bus_id_of(*device->parent);
    }
    if (has_rdma) {
      read_rdma_ports(device, card);
    }
  }
  return cards;
}

}  // namespace

Result<CpuTree> read_cpu_tree(const CpuSet& allowed, const std::string& synthetic) {
  if (!has_hwloc()) {
    return CpuTree{.cpus = allowed};
  }
  Result<Topology> owner = create_topology();
  WEFT_TRY(owner.status());
  hwloc_topology_t topology = owner->get();
  if (!synthetic.empty() && hwloc().topology_set_synthetic(topology, synthetic.c_str()) != 0) {
    return error(Code::kInvalidArgument, quote(synthetic), " does not describe a machine");
  }
  WEFT_TRY(load(topology));
  return subtree(*hwloc().get_obj_by_depth(topology, 0, 0), allowed);
}

Result<Machine> read_machine(const CpuSet& allowed, const std::string& xml_file) {
  if (!has_hwloc()) {
    return Machine{.allowed = {.cpus = allowed}};
  }
  Result<Topology> owner = create_topology();
  WEFT_TRY(owner.status());
  hwloc_topology_t topology = owner->get();
  if (!xml_file.empty() && hwloc().topology_set_xml(topology, xml_file.c_str()) != 0) {
    return error(Code::kInvalidArgument, quote(xml_file), " does not describe a machine");
  }
  ask_for_devices(topology);
  WEFT_TRY(load(topology));

  Machine machine{.allowed = subtree(*hwloc().get_obj_by_depth(topology, 0, 0), allowed),
                  .packages = domains(topology, HWLOC_OBJ_PACKAGE),
                  .numa_nodes = domains(topology, HWLOC_OBJ_NUMANODE),
                  .cards = network_cards(topology)};
  for (const hwloc_obj* device : all_of_type(topology, HWLOC_OBJ_PCI_DEVICE)) {
    machine.slots.emplace(bus_id_of(*device), slot_of(*device));
  }
  return machine;
}

}  // namespace weft
