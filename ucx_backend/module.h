#pragma once

#include <memory>

#include "host/engine/transport.h"

// All that the module libweft_ucx.so shows to whoever opens it. It needs none of UCX's headers.

namespace weft::ucx {

// Where the peers of a transport may be.
enum class Reach { kAnywhere, kThisMachine };

struct Module {
  Result<std::unique_ptr<Transport>> (*open_transport)(TransportClient& client, ProcessId self, Reach reach);
};

// The name of the module's one export, a Module.
constexpr const char* kModuleSymbol = "weft_ucx_module";

}  // namespace weft::ucx
