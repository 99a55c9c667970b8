#pragma once

#include <memory>
#include <string>

#include "host/engine/transport.h"
#include "host/settings/settings.h"
#include "ucx_backend/module.h"

namespace weft::runtime {

// Loads the UCX module, which only jobs with a remote peer need, and makes its transport. The
// signs of GPUDirect RDMA are looked for under `system_root`.
Result<std::unique_ptr<Transport>> open_ucx_transport(TransportClient& client, ProcessId self,
                                                      ucx::Reach reach, const Settings& settings = {},
                                                      const std::string& system_root = "");

// Whether the module is there, and finds UCX on this machine. This loads UCX, which may initialise CUDA.
Status check_ucx_loads(const Settings& settings);

// Whether a CUDA program's cudaMalloc memory would go to UCX; if not, why it would be staged. This loads UCX,
// which may initialise CUDA.
Status check_ucx_gpu_support(const Settings& settings, const std::string& system_root = "");

}  // namespace weft::runtime
