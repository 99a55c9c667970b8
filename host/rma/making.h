#pragma once

#include "host/rma/core.h"
#include "host/rma/window.h"

namespace weft::rma {

// Collective. The core belongs to the service, and every rank's is ready for accesses.
Result<Core*> make_core(Service& service, std::shared_ptr<const Group> group, ContextId context,
                        const WindowOptions& options);

}  // namespace weft::rma
