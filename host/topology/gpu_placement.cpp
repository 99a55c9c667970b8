#include "host/topology/gpu_placement.h"

#include <algorithm>
#include <map>

#include "host/topology/placement.h"

namespace weft {
namespace {

CpuTree part_within(const CpuTree& tree, const CpuSet& cpus) {
  CpuTree kept{.cpus = common_cpus(tree.cpus, cpus)};
  if (tree.parts.empty() && !kept.cpus.empty()) {
    kept.core_count = tree.core_count;
  }
  for (const CpuTree& part : tree.parts) {
    if (CpuTree kept_part = part_within(part, cpus); kept_part.core_count > 0) {
      kept.core_count += kept_part.core_count;
      kept.parts.push_back(std::move(kept_part));
    }
  }
  return kept;
}

// Cards of different kinds are on different networks, so all ranks must choose among one kind.
std::vector<NetworkCard> cards_of_best_kind(const Machine& machine) {
  std::vector<NetworkCard> cards = machine.cards;
  std::erase_if(cards, [](const NetworkCard& card) { return card.active_ports.empty(); });
  NetworkCard::Kind best = NetworkCard::Kind::kSockets;
  for (const NetworkCard& card : cards) {
    best = std::max(best, card.kind);
  }
  std::erase_if(cards, [&](const NetworkCard& card) { return card.kind != best; });
  return cards;
}

}  // namespace

int gpu_of_rank(int rank, int rank_count, int gpu_count) {
  return rank_count <= gpu_count ? rank : static_cast<int>(std::int64_t{rank} * gpu_count / rank_count);
}

Result<std::vector<CpuSet>> share_cpus_near_gpus(const Machine& machine, std::span<const Gpu> gpus,
                                                 int rank_count) {
  std::map<CpuSet, std::vector<int>> ranks_by_cpus;
  for (int rank = 0; rank < rank_count; ++rank) {
    const Gpu& gpu = gpus[gpu_of_rank(rank, rank_count, static_cast<int>(gpus.size()))];
    const CpuSet near = machine.cpus_near(gpu.bus_id);
    if (near.empty()) {
      return error(Code::kUnsupported, "hwloc does not show the GPU at ", gpu.bus_id);
    }
    ranks_by_cpus[near].push_back(rank);
  }

  std::vector<CpuSet> shares(rank_count);
  for (const auto& [near, ranks] : ranks_by_cpus) {
    for (const auto& [other, other_ranks] : ranks_by_cpus) {
      if (other != near && !common_cpus(near, other).empty()) {
        return error(Code::kUnsupported, "some GPUs are near CPUs ", describe(near), " and others near ",
                     describe(other), ", which overlap");
      }
    }
    const CpuTree cores = part_within(machine.allowed, near);
    if (cores.core_count < std::ssize(ranks)) {
      return error(Code::kOutOfResources, "of CPUs ", describe(near), " the job may use ", cores.core_count,
                   " cores, but needs ", ranks.size());
    }
    std::vector<CpuSet> divided = share_cores(cores, static_cast<int>(ranks.size()));
    for (std::size_t index = 0; index < ranks.size(); ++index) {
      shares[ranks[index]] = std::move(divided[index]);
    }
  }
  return shares;
}

std::vector<std::string> nearest_ports(const Machine& machine, const std::string& bus_id) {
  std::vector<NetworkCard> cards = cards_of_best_kind(machine);
  Distance nearest = Distance::kUnknown;
  for (const NetworkCard& card : cards) {
    nearest = std::min(nearest, machine.distance(bus_id, card.bus_id));
  }
  const auto is_farther = [&](const NetworkCard& card) {
    return machine.distance(bus_id, card.bus_id) != nearest;
  };
  if (std::erase_if(cards, is_farther) == 0) {
    return {};
  }
  std::vector<std::string> ports;
  for (const NetworkCard& card : cards) {
    for (const int port : card.active_ports) {
      ports.push_back(concat(card.name, ':', port));
    }
  }
  return ports;
}

}  // namespace weft
