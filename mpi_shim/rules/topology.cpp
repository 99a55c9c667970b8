#include "mpi_shim/rules/topology.h"

#include <algorithm>

#include "mpi_shim/rules/topologies.h"

namespace weft::mpi {

CommHandle add_with_topology(const Communicator& parent, int size, Topology topology) {
  const std::span<const Peer> members = parent.team->group()->members().first(static_cast<std::size_t>(size));
  auto group = std::make_shared<const Group>(std::vector(members.begin(), members.end()));
  const CommHandle made = add_communicator(parent.team->subteam(std::move(group)), parent);
  if (!made.is_null()) {
    communicator(made).topology = std::make_shared<const Topology>(std::move(topology));
  }
  return made;
}

void copy_front(std::span<const int> values, std::span<int> target) {
  std::copy_n(values.begin(), std::min(values.size(), target.size()), target.begin());
}

int checked_node(Integer rank, int size, std::string_view name) {
  if (rank < 0 || rank >= size) {
    reject(ErrorClass::kRank, name, " is ", to_text(rank), ", but the topology has ", size, " ranks");
  }
  return static_cast<int>(rank);
}

BlockCounts block_counts(CommHandle comm) {
  const Communicator* found = running_process != nullptr ? process().communicators.find(comm) : nullptr;
  if (found == nullptr || found->topology == nullptr) {
    return {found != nullptr ? found->channel().size() : 0};
  }
  const int ranks = found->channel().size();
  if (const auto* graph = std::get_if<DistributedGraph>(&found->topology->shape)) {
    return {ranks, static_cast<int>(graph->sources.size()), static_cast<int>(graph->destinations.size())};
  }
  Integer neighbours = 0;
  if (const auto* grid = std::get_if<Grid>(&found->topology->shape)) {
    neighbours = 2 * std::ssize(grid->sizes);
  } else {
    graph_neighbors_count(comm, found->team->rank(), neighbours);
  }
  return {ranks, static_cast<int>(neighbours), static_cast<int>(neighbours)};
}

void topo_test(CommHandle comm, Integer& status) {
  constexpr Integer kByShape[] = {symbol::kCart, symbol::kGraph, symbol::kDistGraph};
  const Topology* topology = communicator(comm).topology.get();
  status = topology == nullptr ? symbol::kUndefined : kByShape[topology->shape.index()];
}

}  // namespace weft::mpi
