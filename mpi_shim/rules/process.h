#pragma once

#include <memory>
#include <string>
#include <vector>

#include "mpi_shim/rules/communicator.h"
#include "mpi_shim/rules/handle_table.h"
#include "runtime/instance.h"

namespace weft::mpi {

// What a request stands for.
struct Operation {
  CommHandle comm;
  Request* request = nullptr;  // one of those below, or null for an operation on MPI_PROC_NULL
  SendRequest send;
  ReceiveRequest receive;
  std::unique_ptr<Request> collective;

  bool done() const { return request == nullptr || request->done(); }
  bool failed() const { return request != nullptr && request->done() && !request->status().ok(); }
};

// An active element of a caller's array of requests.
struct ListedRequest {
  Integer index = 0;
  RequestHandle handle;
  Operation* operation = nullptr;
};

// All that exists between MPI_Init and MPI_Finalize. Members are destroyed before what they use.
class Process {
 public:
  explicit Process(std::unique_ptr<runtime::Instance> started);

  Lane& lane() const { return instance->lane(); }

  // A new communicator, or the null handle for no team.
  CommHandle add_communicator(std::unique_ptr<coll::Team> team, const Communicator& parent);
  // Ends one user's hold.
  void release(CommHandle comm) {
    if (--communicators[comm].users == 0) [[unlikely]] {
      destroy(comm);
    }
  }

  // A request that keeps `comm` alive, and has nothing to do yet.
  RequestHandle add_operation(CommHandle comm) {
    if (orphans_.size() >= next_sweep_) [[unlikely]] {
      sweep_orphans();
    }
    const RequestHandle handle = operations.add();
    operations[handle].comm = comm;
    ++communicators[comm].users;
    return handle;
  }
  // For an operation that is done.
  void release(RequestHandle handle) {
    Operation& operation = operations[handle];
    operation.request = nullptr;
    operation.collective.reset();
    release(operation.comm);
    operations.recycle(handle);
  }
  // Lets an operation go on without its handle.
  void orphan(RequestHandle handle);
  // Waits for the sends whose requests the program has freed.
  void finish_orphaned_sends();

  std::unique_ptr<runtime::Instance> instance;
  HandleTable<Kind::kGroup, std::shared_ptr<const Group>> groups;
  HandleTable<Kind::kComm, Communicator> communicators;
  HandleTable<Kind::kRequest, Operation> operations;

  // Scratch of the call in progress. Making a request anew would cost as much as all of a call's checks.
  SendRequest blocking_send;
  ReceiveRequest blocking_receive;
  std::vector<ListedRequest> listed;
  std::vector<Request*> awaited;

 private:
  void define_communicator(CommHandle handle, coll::Team& team);
  void destroy(CommHandle comm);
  void sweep_orphans();

  std::vector<RequestHandle> orphans_;
  std::size_t next_sweep_ = 1;
};

// MPI's C interface has no argument that could carry this. It is never destroyed at exit, so that exit
// handlers may call MPI and a forked child may exit.
[[gnu::visibility("hidden")]] extern Process* running_process;

[[noreturn, gnu::cold]] void reject_outside_lifetime();

inline Process& process() {
  if (running_process == nullptr) [[unlikely]] {
    reject_outside_lifetime();
  }
  return *running_process;
}

// The outcome stays in the request.
inline void block_on(Request& request) {
  if (!request.done()) {
    static_cast<void>(process().lane().wait(request));
  }
}

inline Communicator& communicator(CommHandle comm, const char* name = "comm") {
  return process().communicators.get(comm, name);
}

}  // namespace weft::mpi
