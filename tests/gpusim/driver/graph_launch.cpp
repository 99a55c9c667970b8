// An executable graph is cut into chains of nodes. The first chain runs in the stream of the launch, and each
// other in a stream of the graph's own, so branches run side by side.

#include <algorithm>
#include <unordered_map>

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"

namespace weft::gpusim {
namespace {

// Each node comes after its dependencies, and otherwise in the order in which it was added.
std::vector<CUgraphNode> sorted_nodes(const Graph& graph) {
  std::vector<CUgraphNode> sorted;
  std::unordered_map<CUgraphNode, bool> is_placed;
  while (sorted.size() < graph.nodes().size()) {
    const std::size_t before = sorted.size();
    for (CUgraphNode handle : graph.nodes()) {
      const std::vector<CUgraphNode>& needs = graph.node(handle).dependencies;
      if (!is_placed[handle] &&
          std::all_of(needs.begin(), needs.end(), [&](auto need) { return is_placed[need]; })) {
        is_placed[sorted.emplace_back(handle)] = true;
      }
    }
    if (sorted.size() == before) {
      refuse(CUDA_ERROR_INVALID_VALUE, "the graph's dependencies form a cycle");
    }
  }
  return sorted;
}

class ExecutableGraph {
 public:
  explicit ExecutableGraph(Graph& graph) : references_(std::make_shared<References>(graph.references())) {
    std::unordered_map<CUgraphNode, std::size_t> index_of;
    for (CUgraphNode handle : sorted_nodes(graph)) {
      std::vector<std::size_t> dependencies;
      for (CUgraphNode dependency : graph.node(handle).dependencies) {
        dependencies.push_back(index_of.at(dependency));
      }
      index_of[handle] = links_.size();
      append(graph.node(handle).step, std::move(dependencies));
    }
  }
  ExecutableGraph(const ExecutableGraph&) = delete;
  ExecutableGraph& operator=(const ExecutableGraph&) = delete;

  ~ExecutableGraph() {
    for (const auto& stream : side_streams_) {
      stream->close();
    }
  }

  // Launches of one executable graph never overlap.
  void launch(Stream& stream) {
    start_side_streams(stream.context());
    const Mark start = stream.enqueue(
        {.name = "the start of a graph", .costs = {{&Counters::graph_launches, 1}}}, {latest_end_});
    std::vector<Mark> ends;
    for (const Link& link : links_) {
      Stream& runner = link.chain == 0 ? stream : *side_streams_[link.chain - 1];
      std::vector<Mark> after = {start};
      for (const std::size_t dependency : link.dependencies) {
        after.push_back(ends[dependency]);
      }
      if (link.chain != 0 || link.dependencies.size() > 1) {
        runner.enqueue({"a node of a graph"}, std::move(after));
      }
      link.step.enqueue(runner);
      ends.push_back(runner.tail());
    }
    // A launch keeps the user objects alive until it has finished.
    latest_end_ =
        stream.enqueue({"the end of a graph", [references = references_](Stream&) {}}, std::move(ends));
  }

 private:
  struct Link {
    Step step;
    std::vector<std::size_t> dependencies;
    std::size_t chain;
  };

  void append(const Step& step, std::vector<std::size_t> dependencies) {
    auto chain =
        std::find_first_of(chain_ends_.begin(), chain_ends_.end(), dependencies.begin(), dependencies.end());
    if (chain == chain_ends_.end()) {
      chain = chain_ends_.insert(chain, 0);
    }
    *chain = links_.size();
    links_.push_back({step, std::move(dependencies), static_cast<std::size_t>(chain - chain_ends_.begin())});
  }

  void start_side_streams(Context& context) {
    if (context_id_ != 0 && context_id_ != context.id) {
      refuse(CUDA_ERROR_INVALID_CONTEXT, "the graph was first launched in another context");
    }
    context_id_ = context.id;
    while (side_streams_.size() + 1 < chain_ends_.size()) {
      side_streams_.push_back(Stream::start(context, Stream::kNonBlocking));
    }
  }

  std::shared_ptr<References> references_;
  std::vector<Link> links_;
  std::vector<std::size_t> chain_ends_;
  std::uint64_t context_id_ = 0;
  std::vector<std::shared_ptr<Stream>> side_streams_;
  Mark latest_end_;
};

HandleTable<CUgraphExec, ExecutableGraph>& executable_graphs() {
  return instance<HandleTable<CUgraphExec, ExecutableGraph>>();
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph handle, unsigned long long flags) {
  return call([&] {
    current_context();
    const auto graph = find_graph(handle);
    require(executable != nullptr);
    require((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) == 0, CUDA_ERROR_NOT_SUPPORTED);
    require(!is_being_captured(*graph), CUDA_ERROR_ILLEGAL_STATE);
    *executable = executable_graphs().add(std::make_shared<ExecutableGraph>(*graph));
  });
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream) {
  return call([&] {
    executable_graphs().find(executable);
    find_stream(stream);
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return call([&] {
    const auto stream = find_stream(handle);
    require_not_captured(*stream);
    executable_graphs().find(executable)->launch(*stream);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call([&] { executable_graphs().remove(executable); });
}
