#include "device/stream/graph_order.h"

#include "device/stream/turn.h"

namespace weft::device::stream {

Status GraphOrder::open(CUstream spare_stream) {
  spare_stream_ = spare_stream;
  for (CUevent* handle : {&graphs_, &calls_}) {
    Owned<CUevent> event;
    WEFT_TRY(context_.create(event));
    *handle = event.get();
    event.abandon();
  }
  return {};
}

Status GraphOrder::follow_graphs(CUstream stream) const {
  return context_.driver().call(&Driver::stream_wait_event, stream, graphs_, 0U);
}

Status GraphOrder::precede_graphs(const Turn& call) const {
  WEFT_TRY(call.hold_back(spare_stream_));
  return context_.driver().call(&Driver::event_record, calls_, spare_stream_);
}

Status GraphOrder::add_nodes(CUgraph graph, Nodes& nodes) const {
  const Driver& driver = context_.driver();
  CUgraphNode first = nullptr;
  WEFT_TRY(driver.call(&Driver::graph_add_event_wait_node, &first, graph, nullptr, 0U, graphs_));
  WEFT_TRY(driver.call(&Driver::graph_add_event_wait_node, &nodes.entry, graph, &first, 1U, calls_));
  return driver.call(&Driver::graph_add_event_record_node, &nodes.exit, graph, &nodes.entry, 1U, graphs_);
}

Status GraphOrder::enter(CUgraph graph, const StreamName& name, CUstream stream, Nodes& nodes) const {
  const std::lock_guard lock(nodes.mutex);
  if (nodes.exit == nullptr) {
    WEFT_TRY(add_nodes(graph, nodes).within("ordering the graph (see WEFT_GPU_ORDER_GRAPHS)"));
  }
  if (nodes.before_exit.contains({stream, name.thread})) {
    return {};
  }
  return context_.driver().call(&Driver::stream_update_capture_dependencies, stream, &nodes.entry, nullptr,
                                1U, CU_STREAM_ADD_CAPTURE_DEPENDENCIES);
}

Status GraphOrder::leave(CUgraph graph, const StreamName& name, CUstream stream, Nodes& nodes) const {
  const Driver& driver = context_.driver();
  const std::lock_guard lock(nodes.mutex);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUgraphNode* latest = nullptr;
  const CUgraphEdgeData* edges = nullptr;  // without which the driver may refuse to answer
  std::size_t count = 0;
  WEFT_TRY(driver.call(&Driver::stream_get_capture_info, stream, &status, nullptr, nullptr, &latest, &edges,
                       &count));
  std::vector<CUgraphNode> now(latest, latest + count);
  const bool is_first = nodes.before_exit.empty();
  std::vector<CUgraphNode>& before = nodes.before_exit[{stream, name.thread}];
  if (is_first) {
    before = {nodes.entry};
  }
  // A call that has launched nothing leaves the stream where it was.
  for (CUgraphNode node : now) {
    if (std::erase(before, node) == 0) {
      WEFT_TRY(driver.call(&Driver::graph_add_dependencies, graph, &node, &nodes.exit, nullptr, 1U));
    }
  }
  // CUDA refuses this in a graph that allocates memory, which is then only slower.
  for (CUgraphNode node : std::exchange(before, now)) {
    driver.graph_remove_dependencies(graph, &node, &nodes.exit, nullptr, 1U);
  }
  return {};
}

}  // namespace weft::device::stream
