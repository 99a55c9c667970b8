// The driver calls that queue one operation. Any of them may block until a waiting kernel has ended, so the
// caller lets go of the lane's lock for them.

#pragma once

#include <atomic>
#include <memory>

#include "device/stream/venue.h"
#include "host/layout/view.h"

namespace weft::device::stream {

// Raised, by any thread, once no further launch of an operation's kernel can come.
using Retirement = std::shared_ptr<std::atomic<bool>>;

Result<Capture> find_capture(const Driver& driver, CUstream stream);

// The GPU memory that a view spans, which is empty for one on the host. Fails if the station's kernel would
// fault on it. Unlike MemorySpace::owns(), it never waits for the program's copies: the stream orders them.
Result<Buffer> find_gpu_memory(const Station& station, const View& view, bool is_captured);

// `retirement` is raised when the graph and all its executables have gone.
Status tie_to_graph(const Driver& driver, CUgraph graph, const Retirement& retirement);

// Launches the kernel that waits for the host, and ties it to the venue's graph if there is one.
Status submit(const Venue& venue, const Station::Grid& grid, const Retirement& retirement);

}  // namespace weft::device::stream
