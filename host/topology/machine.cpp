#include "host/topology/machine.h"

#include <algorithm>

namespace weft {

CpuSet Machine::cpus_near(const std::string& bus_id) const {
  const auto slot = slots.find(bus_id);
  return slot != slots.end() ? slot->second.cpus : CpuSet();
}

Distance Machine::distance(const std::string& bus_id, const std::string& other_bus_id) const {
  if (!slots.contains(bus_id) || !slots.contains(other_bus_id)) {
    return Distance::kUnknown;
  }
  const Slot& one = slots.at(bus_id);
  const Slot& other = slots.at(other_bus_id);
  const auto fork =
      std::mismatch(one.bridges.begin(), one.bridges.end(), other.bridges.begin(), other.bridges.end());
  if (const auto shared_bridges = fork.first - one.bridges.begin(); shared_bridges != 0) {
    return shared_bridges > 1 ? Distance::kSameSwitch : Distance::kSameHostBridge;
  }
  return one.cpus == other.cpus ? Distance::kSameCpus : Distance::kFar;
}

}  // namespace weft
