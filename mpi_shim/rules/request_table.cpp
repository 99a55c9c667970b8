#include "mpi_shim/rules/request_table.h"

#include "mpi_shim/rules/process.h"

namespace weft::mpi {

RequestTable::RequestTable(Process& process) : process_(process) {
  blocking_send.mark_attended();
  blocking_receive.mark_attended();
}

RequestHandle RequestTable::add(CommHandle comm) {
  if (orphans_.size() >= next_sweep_) [[unlikely]] {
    sweep_orphans();
  }
  const RequestHandle handle = HandleTable::add();
  (*this)[handle].comm = comm;
  if (!comm.is_null()) {
    ++process_.communicators[comm].users;
  }
  return handle;
}

void RequestTable::release(RequestHandle handle) {
  Operation& operation = (*this)[handle];
  operation.request = nullptr;
  operation.activity.reset();
  if (!operation.comm.is_null()) {
    process_.release(operation.comm);
  }
  recycle(handle);
}

void RequestTable::orphan(RequestHandle handle) {
  revoke(handle);
  orphans_.push_back(handle);
}

void RequestTable::sweep_orphans() {
  std::erase_if(orphans_, [this](RequestHandle handle) {
    const Operation& operation = (*this)[handle];
    if (!operation.done()) {
      return false;
    }
    if (operation.failed()) {
      // No call is left that could return this error.
      report(concat("rank ", process_.instance->world().rank(),
                    ": a request failed after MPI_Request_free: ", operation.request->status().message()));
    }
    release(handle);
    return true;
  });
  // Doubling keeps the cost of each request constant, however many orphans stay pending.
  next_sweep_ = 2 * orphans_.size() + 1;
}

void RequestTable::finish_orphaned_sends() {
  for (const RequestHandle handle : orphans_) {
    Operation& operation = (*this)[handle];
    if (operation.request == &operation.send) {
      static_cast<void>(process_.lane().wait(operation.send));  // the sweep reports a failure
    }
  }
  sweep_orphans();
}

}  // namespace weft::mpi
