// The driver calls that queue one operation. Any of them may block until a waiting kernel has ended, so the
// caller lets go of the lane's lock for them.

#pragma once

#include <atomic>
#include <memory>

#include "device/stream/station.h"
#include "host/layout/view.h"

namespace weft::device::stream {

// Raised, by any thread, once no further launch of an operation's kernel can come.
using Retirement = std::shared_ptr<std::atomic<bool>>;

// Null unless the stream is being captured.
Result<CUgraph> find_capture(const Station& station, CUstream stream);

// The GPU memory that a view spans, which is empty for one on the host. Fails if the station's kernel would
// fault on it. Unlike MemorySpace::owns(), it never waits for the program's copies: the stream orders them.
Result<Buffer> find_gpu_memory(const Station& station, const View& view, bool is_captured);

// Launches the kernel. With a graph, `retirement` is raised when that and all its executables have gone.
Status submit(const Station& station, const Station::Grid& grid, CUstream stream, CUgraph graph,
              const Retirement& retirement);

}  // namespace weft::device::stream
