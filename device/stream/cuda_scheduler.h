#pragma once

#include <memory>

#include "host/settings/settings.h"
#include "host/stream/scheduler.h"

namespace weft::device {
class CudaSpace;
}

namespace weft::device::stream {

// Stream-ordered operations on CUDA's streams; mailbox.h has the protocol. It costs nothing until it is used.
// The lane and the space outlive it.
std::unique_ptr<weft::stream::Scheduler> make_scheduler(Lane& lane, CudaSpace& space,
                                                        const Settings& settings);

}  // namespace weft::device::stream
