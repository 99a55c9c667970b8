#pragma once

#include <memory>

#include "host/engine/transport.h"
#include "host/settings/settings.h"
#include "ucx_backend/module.h"

namespace weft::runtime {

// Loads the UCX module, which only jobs with a remote peer need, and makes its transport.
Result<std::unique_ptr<Transport>> open_ucx_transport(TransportClient& client, ProcessId self,
                                                      ucx::Reach reach, const Settings& settings = {});

// Whether a CUDA program's cudaMalloc memory would go to UCX; if not, why it would be staged. This loads UCX,
// which initialises CUDA.
Status check_ucx_gpu_support(const Settings& settings);

}  // namespace weft::runtime
