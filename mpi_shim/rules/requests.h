#pragma once

// How any rule gives the program an MPI_Request for work that the engine has started.

#include <functional>
#include <memory>

#include "host/engine/request.h"
#include "mpi_shim/rules/error.h"

namespace weft::mpi {

// Either may be empty. What they capture lives until the program has completed the request.
struct RequestHooks {
  // Runs once, unless the work failed, in the first call that finds it done. It may throw, but not wait.
  std::function<void()> on_success;
  // Says in an error whose handler it goes to, if not the communicator's.
  std::function<void(Error&)> blame;
};

// `work` is null if nothing is left to wait for. The request keeps `comm` alive, which may be the null
// handle. The program can only complete the request: it cannot free or cancel it.
RequestHandle hand_out(CommHandle comm, std::unique_ptr<Request> work, RequestHooks hooks = {});

}  // namespace weft::mpi
