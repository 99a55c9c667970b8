#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "host/topology/cpu_tree.h"

namespace weft {

// A package or a NUMA node.
struct Domain {
  int number = 0;
  CpuSet cpus;
  std::uint64_t memory_bytes = 0;
};

// Where a PCI device is plugged in.
struct Slot {
  CpuSet cpus;                         // those near it, allowed or not
  std::vector<std::uint64_t> bridges;  // on the way to it, from the host bridge down
};

struct NetworkCard {
  // In rising order of preference.
  enum class Kind : std::uint8_t { kSockets, kRdmaOverEthernet, kInfiniBand };

  std::string name;
  std::string bus_id;
  Kind kind = Kind::kSockets;
  std::vector<int> active_ports;  // known only for RDMA
};

enum class Distance : std::uint8_t { kSameSwitch, kSameHostBridge, kSameCpus, kFar, kUnknown };

struct Machine {
  CpuTree allowed;
  std::vector<Domain> packages;
  std::vector<Domain> numa_nodes;
  std::vector<NetworkCard> cards;
  std::map<std::string, Slot> slots;  // by bus id

  // Empty for a device that hwloc does not show.
  CpuSet cpus_near(const std::string& bus_id) const;
  Distance distance(const std::string& bus_id, const std::string& other_bus_id) const;
};

// Whether Weft was built with hwloc, and this machine has it.
bool has_hwloc();

// This machine, or the one in an XML file of hwloc's. It takes much longer than read_cpu_tree(), as it walks
// the PCI buses; it opens no GPU driver. Without hwloc it knows only the numbers of the allowed CPUs.
Result<Machine> read_machine(const CpuSet& allowed, const std::string& xml_file = {});

}  // namespace weft
