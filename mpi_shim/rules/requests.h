#pragma once

// How any rule gives the program an MPI_Request for work that the engine has started.

#include <functional>
#include <memory>

#include "host/engine/request.h"
#include "mpi_shim/rules/error.h"

namespace weft::mpi {

// Says in an error whose handler it goes to, if not the communicator's.
using Blame = std::function<void(Error&)>;

// `work` is null if nothing is left to wait for. The request keeps `comm` alive, which may be the null
// handle. The program can only complete the request: it cannot free or cancel it.
RequestHandle hand_out(CommHandle comm, std::unique_ptr<Request> work, Blame blame = {});

}  // namespace weft::mpi
