#pragma once

// The host does not see a graph's launches, so two events order them with a GPU's other collectives. CUDA
// looks at a node's event when the graph is launched, which makes that the order issued.
//
//   a graph          waits for both events, and records `graphs` after its last collective
//   any other call   waits for `graphs`. Then a stream of Weft's waits for the call and records `calls`, so
//                    that calls do not wait for each other.
//
// Only a stream's first and last collective get an edge to those nodes. CUDA runs a plain chain of kernels
// far quicker than one with more edges.

#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "device/context.h"
#include "device/stream/stream_name.h"

namespace weft::device::stream {

class Turn;

// It needs no lock, and its context to be current.
class GraphOrder {
 public:
  // What one capture has been given.
  struct Nodes {
    std::mutex mutex;
    CUgraphNode entry = nullptr;  // the second of the two waits
    CUgraphNode exit = nullptr;
    // By stream. With none, the entry comes before the exit.
    std::map<std::pair<CUstream, std::thread::id>, std::vector<CUgraphNode>> before_exit;
  };

  explicit GraphOrder(const Context& context) : context_(context) {}
  // The events stay to the end of the context, since a graph may be launched at any time.
  Status open(CUstream spare_stream);

  // Before and after a call that is not captured.
  Status follow_graphs(CUstream stream) const;
  Status precede_graphs(const Turn& call) const;

  // Before and after one that is.
  Status enter(CUgraph graph, const StreamName& name, CUstream stream, Nodes& nodes) const;
  Status leave(CUgraph graph, const StreamName& name, CUstream stream, Nodes& nodes) const;

 private:
  Status add_nodes(CUgraph graph, Nodes& nodes) const;

  const Context& context_;
  CUstream spare_stream_ = nullptr;
  CUevent graphs_ = nullptr;
  CUevent calls_ = nullptr;
};

}  // namespace weft::device::stream
