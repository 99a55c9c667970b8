#pragma once

#include <span>
#include <variant>
#include <vector>

#include "mpi_shim/rules/process.h"

namespace weft::mpi {

// Ranks are in row-major order.
struct Grid {
  static constexpr const char* kName = "Cartesian";

  std::vector<int> sizes;
  std::vector<int> periodic;
};

// The neighbours of node n end at edges[ends[n]].
struct Graph {
  static constexpr const char* kName = "graph";

  std::vector<int> ends;
  std::vector<int> edges;
};

// This process's part of a graph.
struct DistributedGraph {
  static constexpr const char* kName = "distributed graph";

  struct Neighbour {
    int rank = 0;
    int weight = 0;
  };

  std::vector<Neighbour> sources;
  std::vector<Neighbour> destinations;
  bool weighted = false;
};

struct Topology {
  std::variant<Grid, Graph, DistributedGraph> shape;
};

template <class Shape>
const Shape& topology_of(CommHandle comm) {
  const Topology* topology = communicator(comm).topology.get();
  const Shape* shape = topology == nullptr ? nullptr : std::get_if<Shape>(&topology->shape);
  if (shape == nullptr) {
    reject(ErrorClass::kTopology, "comm has no ", Shape::kName, " topology");
  }
  return *shape;
}

// A communicator of the first `size` ranks of `parent`, in their order. The other ranks get the null handle.
CommHandle add_with_topology(const Communicator& parent, int size, Topology topology);

template <class Int>
std::span<Int> checked_array(Int* data, Integer size, const char* name, const char* size_name) {
  check_not_negative(size, size_name);
  return {size == 0 ? data : non_null(data, name), static_cast<std::size_t>(size)};
}

// Writes as many as fit.
void copy_front(std::span<const int> values, std::span<int> target);
int checked_node(Integer rank, int size, std::string_view name);

}  // namespace weft::mpi
