#pragma once

#include "host/messaging/requests.h"
#include "mpi_shim/rules/handle_table.h"
#include "mpi_shim/rules/requests.h"

namespace weft::mpi {

class Process;

struct Activity {
  RequestHooks hooks;
  std::unique_ptr<Request> work;
};

// What a request stands for.
struct Operation {
  CommHandle comm;
  Request* request = nullptr;  // one of those below, or null if there is nothing to wait for
  SendRequest send;
  ReceiveRequest receive;
  std::unique_ptr<Activity> activity;

  bool done() const { return request == nullptr || request->done(); }
  bool failed() const { return request != nullptr && request->done() && !request->status().ok(); }
};

// An active element of a caller's array of requests.
struct ListedRequest {
  Integer index = 0;
  RequestHandle handle;
  Operation* operation = nullptr;
};

class RequestTable : public HandleTable<Kind::kRequest, Operation> {
 public:
  explicit RequestTable(Process& process);

  // A request that keeps `comm` alive, and has nothing to do yet.
  RequestHandle add(CommHandle comm);
  // For an operation that is done.
  void release(RequestHandle handle);
  // Lets an operation go on without its handle.
  void orphan(RequestHandle handle);
  // Waits for the sends whose requests the program has freed.
  void finish_orphaned_sends();

  // Scratch of the call in progress.
  SendRequest blocking_send;
  ReceiveRequest blocking_receive;
  std::vector<ListedRequest> listed;
  std::vector<Request*> awaited;

 private:
  void sweep_orphans();

  Process& process_;
  std::vector<RequestHandle> orphans_;
  std::size_t next_sweep_ = 1;
};

}  // namespace weft::mpi
