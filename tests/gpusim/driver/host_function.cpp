#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"

namespace weft::gpusim {
namespace {

Step host_step(std::function<void()> function) {
  const auto run = [function = std::move(function)](Stream& stream) {
    stream.pulse().note_waiting(Pulse::kInHostFunction);
    run_callback(function);
  };
  return step_of(CU_GRAPH_NODE_TYPE_HOST, {"a host function", run});
}

Step host_step(CUhostFn function, void* argument) {
  require(function != nullptr);
  return host_step([=] { function(argument); });
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* argument) {
  return call([&] { submit(*find_stream(handle), host_step(function, argument)); });
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback function, void* argument, unsigned flags) {
  return call([&] {
    const auto stream = find_stream(handle);
    require(function != nullptr && flags == 0);
    require_not_captured(*stream);
    submit(*stream, host_step([=] { function(handle, CUDA_SUCCESS, argument); }));
  });
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                            std::size_t count, const CUDA_HOST_NODE_PARAMS* parameters) {
  return call([&] {
    require(parameters != nullptr);
    add_node(node, graph, dependencies, count, host_step(parameters->fn, parameters->userData));
  });
}
