// Graph and distributed graph topologies.

#include <algorithm>

#include "mpi_shim/rules/communicators.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/topologies.h"
#include "mpi_shim/rules/topology.h"

namespace weft::mpi {
namespace {

using Neighbours = std::vector<DistributedGraph::Neighbour>;

struct Edge {
  int source = -1;  // as padding, it is no rank's
  int destination = -1;
  int weight = 0;
};

std::vector<int> checked_nodes(std::span<const int> ranks, int size, const char* name) {
  std::vector<int> nodes;
  for (const int rank : ranks) {
    if (rank < 0 || rank >= size) {
      checked_node(rank, size, concat(name, "[", nodes.size(), "]"));  // the name is made only for the error
    }
    nodes.push_back(rank);
  }
  return nodes;
}

Graph checked_graph(const Communicator& parent, Integer nnodes, const int* indx, const int* edges) {
  if (nnodes > parent.team->size()) {
    reject_value(ErrorClass::kArg, "nnodes", nnodes, "but the communicator has ", parent.team->size(),
                 " ranks");
  }
  Graph graph;
  int edge_count = 0;
  for (const int end : checked_array(indx, nnodes, "index", "nnodes")) {
    if (end < edge_count) {
      reject(ErrorClass::kArg, "index[", graph.ends.size(), "] is ", end, ", but must be at least ",
             edge_count);
    }
    graph.ends.push_back(end);
    edge_count = end;
  }
  graph.edges =
      checked_nodes(checked_array(edges, edge_count, "edges", "index"), static_cast<int>(nnodes), "edges");
  return graph;
}

std::span<const int> neighbours_of(CommHandle comm, Integer rank) {
  const Graph& graph = topology_of<Graph>(comm);
  const auto node = static_cast<std::size_t>(checked_node(rank, static_cast<int>(graph.ends.size()), "rank"));
  return {graph.edges.begin() + (node == 0 ? 0 : graph.ends[node - 1]),
          graph.edges.begin() + graph.ends[node]};
}

Neighbours checked_neighbours(const Communicator& parent, std::span<const int> ranks, const char* name,
                              Weights<const int> weights, const char* weights_name) {
  Neighbours neighbours;
  for (const int rank : checked_nodes(ranks, parent.team->size(), name)) {
    const int weight = weights.wanted ? non_null(weights.data, weights_name)[neighbours.size()] : 1;
    if (weight < 0) {
      reject(ErrorClass::kArg, weights_name, "[", neighbours.size(), "] is ", weight, ", which is negative");
    }
    neighbours.push_back({rank, weight});
  }
  return neighbours;
}

// Every rank has as many values.
template <class T>
std::vector<T> allgather(coll::Team& team, const std::vector<T>& mine) {
  std::vector<T> all(mine.size() * static_cast<std::size_t>(team.size()));
  check(team.run({.kind = coll::Collective::Kind::kAllgather,
                  .input = Buffer::host(mine.data(), mine.size() * sizeof(T)),
                  .output = Buffer::host(all.data(), all.size() * sizeof(T))}));
  return all;
}

// Any rank may name any edge, so all see all.
DistributedGraph share_edges(coll::Team& team, std::vector<Edge> named, bool weighted) {
  const std::vector<std::size_t> counts = allgather(team, std::vector{named.size()});
  named.resize(*std::max_element(counts.begin(), counts.end()));
  DistributedGraph graph{.weighted = weighted};
  for (const Edge& edge : allgather(team, named)) {
    if (edge.destination == team.rank()) {
      graph.sources.push_back({edge.source, edge.weight});
    }
    if (edge.source == team.rank()) {
      graph.destinations.push_back({edge.destination, edge.weight});
    }
  }
  return graph;
}

void copy_neighbours(const Neighbours& neighbours, std::span<int> ranks, Weights<int> weights,
                     const char* weights_name) {
  for (std::size_t index = 0; index < std::min(neighbours.size(), ranks.size()); ++index) {
    ranks[index] = neighbours[index].rank;
    if (weights.wanted) {
      non_null(weights.data, weights_name)[index] = neighbours[index].weight;
    }
  }
}

}  // namespace

void graph_create(CommHandle comm_old, Integer nnodes, const int* indx, const int* edges, Integer /*reorder*/,
                  CommHandle& comm_graph) {
  comm_graph = {};
  const Communicator& parent = intra_communicator(comm_old, "comm_old");
  comm_graph =
      add_with_topology(parent, static_cast<int>(nnodes), {checked_graph(parent, nnodes, indx, edges)});
}

void graph_map(CommHandle comm, Integer nnodes, const int* indx, const int* edges, Integer& newrank) {
  const Communicator& parent = intra_communicator(comm);
  checked_graph(parent, nnodes, indx, edges);
  newrank = parent.team->rank() < nnodes ? parent.team->rank() : symbol::kUndefined;
}

void graphdims_get(CommHandle comm, Integer& nnodes, Integer& nedges) {
  const Graph& graph = topology_of<Graph>(comm);
  nnodes = std::ssize(graph.ends);
  nedges = std::ssize(graph.edges);
}

void graph_get(CommHandle comm, Integer maxindex, Integer maxedges, int* indx, int* edges) {
  const Graph& graph = topology_of<Graph>(comm);
  copy_front(graph.ends, checked_array(indx, maxindex, "index", "maxindex"));
  copy_front(graph.edges, checked_array(edges, maxedges, "edges", "maxedges"));
}

void graph_neighbors_count(CommHandle comm, Integer rank, Integer& nneighbors) {
  nneighbors = std::ssize(neighbours_of(comm, rank));
}

void graph_neighbors(CommHandle comm, Integer rank, Integer maxneighbors, int* neighbors) {
  copy_front(neighbours_of(comm, rank), checked_array(neighbors, maxneighbors, "neighbors", "maxneighbors"));
}

void dist_graph_create(CommHandle comm_old, Integer n, const int* sources, const int* degrees,
                       const int* destinations, Weights<const int> weights, InfoHandle info,
                       Integer /*reorder*/, CommHandle& comm_dist_graph) {
  const Communicator& parent = intra_communicator(comm_old, "comm_old");
  check_hints(info);
  const std::vector<int> nodes =
      checked_nodes(checked_array(sources, n, "sources", "n"), parent.team->size(), "sources");
  const std::span<const int> edge_counts = checked_array(degrees, n, "degrees", "n");
  std::vector<Edge> named;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (edge_counts[index] < 0) {
      reject(ErrorClass::kArg, "degrees[", index, "] is ", edge_counts[index], ", which is negative");
    }
    named.insert(named.end(), static_cast<std::size_t>(edge_counts[index]), {.source = nodes[index]});
  }
  const Neighbours ends =
      checked_neighbours(parent, checked_array(destinations, std::ssize(named), "destinations", "degrees"),
                         "destinations", weights, "weights");
  for (std::size_t index = 0; index < named.size(); ++index) {
    named[index].destination = ends[index].rank;
    named[index].weight = ends[index].weight;
  }
  comm_dist_graph = add_with_topology(parent, parent.team->size(),
                                      {share_edges(*parent.team, std::move(named), weights.wanted)});
  comm_set_info(comm_dist_graph, info);
}

void dist_graph_create_adjacent(CommHandle comm_old, Integer indegree, const int* sources,
                                Weights<const int> sourceweights, Integer outdegree, const int* destinations,
                                Weights<const int> destweights, InfoHandle info, Integer /*reorder*/,
                                CommHandle& comm_dist_graph) {
  const Communicator& parent = intra_communicator(comm_old, "comm_old");
  check_hints(info);
  DistributedGraph graph{
      .sources = checked_neighbours(parent, checked_array(sources, indegree, "sources", "indegree"),
                                    "sources", sourceweights, "sourceweights"),
      .destinations =
          checked_neighbours(parent, checked_array(destinations, outdegree, "destinations", "outdegree"),
                             "destinations", destweights, "destweights"),
      .weighted = sourceweights.wanted || destweights.wanted};
  comm_dist_graph = add_with_topology(parent, parent.team->size(), {std::move(graph)});
  comm_set_info(comm_dist_graph, info);
}

void dist_graph_neighbors_count(CommHandle comm, Integer& indegree, Integer& outdegree, Integer& weighted) {
  const auto& graph = topology_of<DistributedGraph>(comm);
  indegree = std::ssize(graph.sources);
  outdegree = std::ssize(graph.destinations);
  weighted = graph.weighted ? 1 : 0;
}

void dist_graph_neighbors(CommHandle comm, Integer maxindegree, int* sources, Weights<int> sourceweights,
                          Integer maxoutdegree, int* destinations, Weights<int> destweights) {
  const auto& graph = topology_of<DistributedGraph>(comm);
  sourceweights.wanted &= graph.weighted;
  destweights.wanted &= graph.weighted;
  copy_neighbours(graph.sources, checked_array(sources, maxindegree, "sources", "maxindegree"), sourceweights,
                  "sourceweights");
  copy_neighbours(graph.destinations,
                  checked_array(destinations, maxoutdegree, "destinations", "maxoutdegree"), destweights,
                  "destweights");
}

}  // namespace weft::mpi
