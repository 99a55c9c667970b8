#include "mpi_shim/rules/process.h"

#include "mpi_shim/rules/environment.h"

namespace weft::mpi {

Process* running_process = nullptr;

void reject_outside_lifetime() {
  Integer is_finalized = 0;
  finalized(is_finalized);
  reject(ErrorClass::kOther, is_finalized != 0 ? "called after MPI_Finalize" : "called before MPI_Init");
}

Process::Process(std::unique_ptr<runtime::Instance> started) : instance(std::move(started)) {
  groups.define(predefined::kGroupEmpty) = std::make_shared<const Group>();
  blocking_send.mark_attended();
  blocking_receive.mark_attended();
  define_communicator(predefined::kCommWorld, instance->world());
  define_communicator(predefined::kCommSelf, instance->self());
}

void Process::define_communicator(CommHandle handle, coll::Team& team) {
  Communicator& defined = communicators.define(handle);
  defined.adopt(team);
  defined.name = Predefined<Kind::kComm>::kNames[handle.id];
}

CommHandle Process::add_communicator(std::unique_ptr<coll::Team> team, const Communicator& parent) {
  if (team == nullptr) {
    return predefined::kCommNull;
  }
  const CommHandle handle = communicators.add();
  Communicator& added = communicators[handle];
  added.adopt(*team);
  added.owned_team = std::move(team);
  added.errhandler = parent.errhandler;
  return handle;
}

void Process::destroy(CommHandle comm) {
  communicators[comm] = {};
  communicators.recycle(comm);
}

void Process::orphan(RequestHandle handle) {
  operations.revoke(handle);
  orphans_.push_back(handle);
}

void Process::sweep_orphans() {
  std::erase_if(orphans_, [this](RequestHandle handle) {
    const Operation& operation = operations[handle];
    if (!operation.done()) {
      return false;
    }
    if (operation.failed()) {
      // No call is left that could return this error.
      report(concat("rank ", instance->world().rank(),
                    ": a request failed after MPI_Request_free: ", operation.request->status().message()));
    }
    release(handle);
    return true;
  });
  // Doubling keeps the cost of each request constant, however many orphans stay pending.
  next_sweep_ = 2 * orphans_.size() + 1;
}

void Process::finish_orphaned_sends() {
  for (const RequestHandle handle : orphans_) {
    Operation& operation = operations[handle];
    if (operation.request == &operation.send) {
      static_cast<void>(lane().wait(operation.send));  // the sweep reports a failure
    }
  }
  sweep_orphans();
}

}  // namespace weft::mpi
