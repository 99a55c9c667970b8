#include "mpi_shim/rules/process.h"

#include "mpi_shim/rules/lifetime.h"

namespace weft::mpi {

Process* running_process = nullptr;
runtime::Instance* running_instance = nullptr;

void reject_outside_lifetime() {
  Integer is_finalized = 0;
  finalized(is_finalized);
  reject(ErrorClass::kOther, is_finalized != 0 ? "called after MPI_Finalize" : "called before MPI_Init");
}

void reject_blocking(const Status& reason) {
  reject(ErrorClass::kOther, reason.message());
}

void reject_if_revoked(ContextId context) {
  check(process().messenger().revocation_of(context));
}

Process::Process(std::shared_ptr<runtime::Instance> started)
    : instance(std::move(started)),
      tag_bound(instance->bootstrap().clients().empty() ? std::numeric_limits<int>::max()
                                                        : instance->settings().join_tag_bound) {
  groups.define(predefined::kGroupEmpty).members = std::make_shared<const Group>();
  define_communicator(predefined::kCommWorld, instance->world());
  define_communicator(predefined::kCommSelf, instance->self());
}

void Process::define_communicator(CommHandle handle, coll::Team& team) {
  Communicator& defined = communicators.define(handle);
  defined.messages = team.channel();
  defined.team = &team;
  defined.name = Predefined<Kind::kComm>::kNames[handle.id];
}

void Process::destroy(CommHandle comm) {
  messenger().excuse(communicators[comm].channel().context, {});
  communicators[comm] = {};
  communicators.recycle(comm);
}

}  // namespace weft::mpi
