#pragma once

// The beginning and the end of a request.

#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {

inline Operation& operation_of(RequestHandle request) {
  return process().requests.get(request, "request");
}

// Sends an error to the handler of the request's communicator, even if the program has freed that.
inline void blame(Error& error, const Operation& operation) {
  if (!operation.comm.is_null()) {
    attribute_to(error, operation.comm);
  }
  if (operation.activity != nullptr) {
    operation.activity->blame(error);
  }
}

template <class Action>
void with_blame_on(const Operation& operation, Action action) {
  try {
    action();
  } catch (Error& error) {
    blame(error, operation);
    throw;
  }
}

// For the caller to fill in. It keeps `comm` alive, which is valid.
[[gnu::always_inline]] inline Operation& open_request(CommHandle comm, RequestHandle& request) {
  Process& running = process();
  const auto [handle, operation] = running.requests.add_object();
  ++running.communicators[comm].users;
  operation.comm = comm;
  request = handle;
  return operation;
}

// `comm` may be the null handle.
inline RequestHandle open_request(CommHandle comm, std::unique_ptr<Activity> activity) {
  RequestHandle request;
  Operation& operation =
      comm.is_null() ? process().requests[request = process().requests.add()] : open_request(comm, request);
  operation.activity = std::move(activity);
  return request;
}

inline RequestHandle open_persistent_request(CommHandle comm, std::unique_ptr<Activity> activity) {
  activity->make_idle();
  return open_request(comm, std::move(activity));
}

// For an operation that is done and has no activity.
[[gnu::always_inline]] inline void close_plain_request(Process& running, RequestHandle request,
                                                       Operation& operation) {
  if (request == running.completed_request) {
    return;
  }
  running.requests.recycle(request);
  if (!operation.comm.is_null()) {
    operation.request = nullptr;
    operation.is_from_proc_null = false;
    running.release(std::exchange(operation.comm, {}));
  }
}

// For any operation that is done or idle.
inline void close_request(RequestHandle request, Operation& operation) {
  operation.activity.reset();
  operation.receive.forget_failure();
  close_plain_request(process(), request, operation);
}

}  // namespace weft::mpi
