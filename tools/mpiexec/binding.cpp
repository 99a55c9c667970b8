#include "tools/mpiexec/binding.h"

#include <algorithm>

namespace weft::launcher {
namespace {

std::vector<CpuSet> cores_of(const CpuTree& whole) {
  std::vector<CpuSet> cores;
  for (std::vector<const CpuTree*> left{&whole}; !left.empty();) {
    const CpuTree& tree = *left.back();
    left.pop_back();
    if (tree.parts.empty() && tree.core_count != 0) {
      cores.push_back(tree.cpus);
    }
    std::for_each(tree.parts.rbegin(), tree.parts.rend(),
                  [&](const CpuTree& part) { left.push_back(&part); });
  }
  return cores;
}

std::vector<CpuSet> allowed_parts(const Machine& machine, const std::vector<Domain>& domains) {
  std::vector<CpuSet> parts;
  for (const Domain& domain : domains) {
    // Several kinds of memory may be near the same CPUs.
    CpuSet cpus = common_cpus(domain.cpus, machine.allowed.cpus);
    if (!cpus.empty() && std::ranges::find(parts, cpus) == parts.end()) {
      parts.push_back(std::move(cpus));
    }
  }
  return parts;
}

CpuSet joined(CpuSet cpus, const CpuSet& more) {
  cpus.insert(cpus.end(), more.begin(), more.end());
  std::ranges::sort(cpus);
  return cpus;
}

std::vector<CpuSet> spread_over(const std::vector<CpuSet>& units, std::size_t rank_count) {
  std::vector<CpuSet> shares(rank_count);
  for (std::size_t rank = 0; rank < rank_count; ++rank) {
    const std::size_t first = rank * units.size() / rank_count;
    const std::size_t end = std::max(first + 1, (rank + 1) * units.size() / rank_count);
    for (std::size_t unit = first; unit < end; ++unit) {
      shares[rank] = joined(shares[rank], units[unit]);
    }
  }
  return shares;
}

}  // namespace

std::vector<CpuSet> units_of(const Machine& machine, Unit unit) {
  switch (unit) {
    case Unit::kNode:
      return {machine.allowed.cpus};
    case Unit::kPackage:
      return allowed_parts(machine, machine.packages);
    case Unit::kNumaNode:
      return allowed_parts(machine, machine.numa_nodes);
    case Unit::kCore:
      return cores_of(machine.allowed);
    case Unit::kThread:
      break;
  }
  std::vector<CpuSet> threads;
  for (const CpuSet& core : cores_of(machine.allowed)) {
    std::ranges::transform(core, std::back_inserter(threads), [](int cpu) { return CpuSet{cpu}; });
  }
  return threads;
}

Result<std::vector<CpuSet>> bind_to_units(const Machine& machine, const Placement& placement,
                                          std::vector<CpuSet> shares, int rank_count) {
  const Unit unit = placement.bound_to.value_or(Unit::kNode);
  const std::vector<CpuSet> units = units_of(machine, unit);
  if (units.empty()) {
    return error(Code::kUnsupported, "the machine's parts are not known, which takes hwloc");
  }
  if (shares.empty()) {
    shares = spread_over(units, rank_count);
  }
  const int wanted = unit <= Unit::kCore ? placement.units_per_rank : 1;
  for (CpuSet& share : shares) {
    CpuSet chosen;
    int count = 0;
    for (const CpuSet& cpus : units) {
      if (count < wanted && !common_cpus(cpus, share).empty()) {
        chosen = joined(chosen, cpus);
        ++count;
      }
    }
    if (count < wanted) {
      return error(Code::kOutOfResources, "each of ", rank_count, " ranks is to have ", wanted,
                   unit == Unit::kCore ? " cores" : " hardware threads", ", but one's share has ", count);
    }
    share = std::move(chosen);
  }
  return shares;
}

}  // namespace weft::launcher
