#include "mpi_shim/rules/requests.h"

#include "mpi_shim/rules/process.h"

namespace weft::mpi {

RequestHandle hand_out(CommHandle comm, std::unique_ptr<Request> work, RequestHooks hooks) {
  auto activity = std::make_unique<Activity>(Activity{std::move(hooks), std::move(work)});
  const RequestHandle handle = process().requests.add(comm);
  Operation& operation = process().requests[handle];
  operation.request = activity->work.get();
  operation.activity = std::move(activity);
  return handle;
}

}  // namespace weft::mpi
