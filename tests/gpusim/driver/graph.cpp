// Building graphs and looking at them. The calls that add a kind of node are beside that kind's other calls.

#include "tests/gpusim/driver/graph.h"

#include <algorithm>

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"

namespace weft::gpusim {
namespace {

struct OwnedNode {
  const Graph* graph;
  Node node;
};

struct Graphs {
  HandleTable<CUgraph, Graph> graphs;
  HandleTable<CUgraphNode, OwnedNode> nodes;
};

Graphs& graphs() {
  return instance<Graphs>();
}

}  // namespace

Step step_of(CUgraphNodeType type, Operation operation) {
  return {type, [operation = std::move(operation)](Stream& stream) { stream.enqueue(operation); }};
}

std::shared_ptr<Graph> Graph::create() {
  auto graph = std::make_shared<Graph>();
  graphs().graphs.add(graph);
  return graph;
}

Graph::~Graph() {
  graphs().nodes.remove_if([&](const OwnedNode& owned) { return owned.graph == this; });
}

CUgraphNode Graph::add(Step step, std::span<const CUgraphNode> dependencies) {
  for (CUgraphNode dependency : dependencies) {
    node(dependency);
  }
  const OwnedNode owned{this, {std::move(step), {dependencies.begin(), dependencies.end()}}};
  return nodes_.emplace_back(graphs().nodes.add(std::make_shared<OwnedNode>(owned)));
}

Node& Graph::node(CUgraphNode handle) const {
  OwnedNode& owned = *graphs().nodes.find(handle);
  require(owned.graph == this);
  return owned.node;
}

std::shared_ptr<Graph> find_graph(CUgraph handle) {
  require(handle != nullptr);
  return graphs().graphs.find(handle);
}

void destroy_graph(Graph& graph) {
  graphs().graphs.remove(graph.handle());
}

void add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
              Step step) {
  require(node != nullptr && (dependencies != nullptr || count == 0));
  *node = find_graph(graph)->add(std::move(step), {dependencies, count});
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuGraphCreate(CUgraph* handle, unsigned flags) {
  return call([&] {
    require(handle != nullptr && flags == 0);
    *handle = Graph::create()->handle();
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return call([&] {
    const auto graph = find_graph(handle);
    require(!is_being_captured(*graph), CUDA_ERROR_ILLEGAL_STATE);
    destroy_graph(*graph);
  });
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                             std::size_t count) {
  return call([&] {
    add_node(node, graph, dependencies, count, step_of(CU_GRAPH_NODE_TYPE_EMPTY, {"an empty node"}));
  });
}

CUresult cuGraphAddDependencies(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* edge_data, std::size_t count) {
  return call([&] {
    const auto graph = find_graph(handle);
    require(count == 0 || (from != nullptr && to != nullptr));
    require(edge_data == nullptr, CUDA_ERROR_NOT_SUPPORTED);
    for (std::size_t index = 0; index < count; ++index) {
      graph->node(from[index]);
      std::vector<CUgraphNode>& dependencies = graph->node(to[index]).dependencies;
      require(std::count(dependencies.begin(), dependencies.end(), from[index]) == 0);
      dependencies.push_back(from[index]);
    }
  });
}

CUresult cuGraphRemoveDependencies(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData* edge_data, std::size_t count) {
  return call([&] {
    const auto graph = find_graph(handle);
    require(count == 0 || (from != nullptr && to != nullptr));
    require(edge_data == nullptr, CUDA_ERROR_NOT_SUPPORTED);
    for (std::size_t index = 0; index < count; ++index) {
      require(std::erase(graph->node(to[index]).dependencies, from[index]) == 1);
    }
  });
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode* nodes, std::size_t* count) {
  return call([&] {
    const std::vector<CUgraphNode>& all = find_graph(handle)->nodes();
    require(count != nullptr);
    if (nodes == nullptr) {
      *count = all.size();
      return;
    }
    std::fill_n(nodes, *count, nullptr);
    *count = std::min(*count, all.size());
    std::copy_n(all.begin(), *count, nodes);
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return call([&] { give(type, graphs().nodes.find(node)->node.step.type); });
}

CUresult cuGraphRetainUserObject(CUgraph handle, CUuserObject object, unsigned count, unsigned flags) {
  return call([&] {
    require(flags <= CU_GRAPH_USER_OBJECT_MOVE);
    find_graph(handle)->references().add(object, count);
    if (flags == CU_GRAPH_USER_OBJECT_MOVE) {
      References::of_program().drop(object, count);
    }
  });
}

CUresult cuGraphReleaseUserObject(CUgraph handle, CUuserObject object, unsigned count) {
  return call([&] { find_graph(handle)->references().drop(object, count); });
}
