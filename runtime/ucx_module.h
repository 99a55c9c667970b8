#pragma once

#include <memory>

#include "host/engine/transport.h"
#include "host/settings/settings.h"
#include "ucx_backend/module.h"

namespace weft::runtime {

// Loads the UCX module, which only jobs with a remote peer need, and makes its transport.
Result<std::unique_ptr<Transport>> open_ucx_transport(TransportClient& client, ProcessId self,
                                                      ucx::Reach reach, const Settings& settings = {});

}  // namespace weft::runtime
