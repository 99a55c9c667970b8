#pragma once

#include "mpi_shim/rules/callbacks.h"

namespace weft::mpi {

void grequest_start(GrequestQuery query_fn, GrequestFree free_fn, GrequestCancel cancel_fn, void* extra_state,
                    RequestHandle& request);
void grequest_complete(RequestHandle request);

}  // namespace weft::mpi
