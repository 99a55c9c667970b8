#pragma once

#include <span>

#include "tests/gpusim/driver/stream.h"
#include "tests/gpusim/driver/user_object.h"

namespace weft::gpusim {

// What a call asks of a stream: now, or at each launch of the graph that has captured it.
struct Step {
  CUgraphNodeType type;
  std::function<void(Stream&)> enqueue;
};

Step step_of(CUgraphNodeType type, Operation operation);

struct Node {
  Step step;
  std::vector<CUgraphNode> dependencies;
};

class Graph {
 public:
  static std::shared_ptr<Graph> create();
  ~Graph();

  CUgraph handle() { return reinterpret_cast<CUgraph>(this); }
  // Fails the call if a dependency is no node of this graph.
  CUgraphNode add(Step step, std::span<const CUgraphNode> dependencies);
  Node& node(CUgraphNode handle) const;
  const std::vector<CUgraphNode>& nodes() const { return nodes_; }
  References& references() { return references_; }

 private:
  std::vector<CUgraphNode> nodes_;
  References references_;
};

std::shared_ptr<Graph> find_graph(CUgraph handle);
void destroy_graph(Graph& graph);

// The body of a cuGraphAdd...Node call.
void add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
              Step step);

}  // namespace weft::gpusim
