#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mpi_shim/rules/communicator.h"
#include "mpi_shim/rules/datatype_table.h"
#include "mpi_shim/rules/entry_guards.h"
#include "mpi_shim/rules/handle_table.h"
#include "mpi_shim/rules/io/representation.h"
#include "mpi_shim/rules/leads.h"
#include "mpi_shim/rules/operation.h"
#include "mpi_shim/rules/orphans.h"
#include "mpi_shim/rules/requests.h"
#include "mpi_shim/rules/session.h"
#include "mpi_shim/rules/window.h"
#include "runtime/children.h"
#include "runtime/instance.h"

namespace weft::mpi {

namespace io {
struct File;
}

// All that exists while the process is in its job. Members are destroyed before what they use.
class Process {
 public:
  explicit Process(std::shared_ptr<runtime::Instance> started);

  Lane& lane() const { return instance->lane(); }
  Messenger& messenger() const { return instance->messenger(); }

  // Ends one user's hold.
  void release(CommHandle comm) {
    if (--communicators[comm].users == 0) [[unlikely]] {
      destroy(comm);
    }
  }

  std::shared_ptr<runtime::Instance> instance;
  std::uint64_t tag_bound;
  Keyvals keyvals;
  DatatypeTable datatypes;
  HandleTable<Kind::kSession, Session> sessions;
  int open_sessions = 0;
  HandleTable<Kind::kGroup, HeldGroup> groups;
  HandleTable<Kind::kComm, Communicator> communicators;
  HandleTable<Kind::kOp, UserOperation> operations;
  HandleTable<Kind::kMessage, ClaimedMessage> messages;
  HandleTable<Kind::kRequest, Operation> requests;
  // Stands for every send that has completed at once, and so never ends.
  const RequestHandle completed_request = requests.add();
  Orphans orphans;
  std::shared_ptr<AttachedBuffer> attached_buffer;  // for the communicators that have none
  HandleTable<Kind::kWin, Window> windows;          // one that is destroyed completes its requests
  std::map<ContextId, Window*> kernel_windows;
  std::unique_ptr<coll::Blocks> spare_blocks;  // so that a blocking collective allocates nothing

  HandleTable<Kind::kFile, std::shared_ptr<io::File>> files;
  ErrorHandler default_file_errhandler = ErrorHandler::checked(predefined::kErrorsReturn, Kind::kFile);
  std::map<std::string, io::Representation, std::less<>> representations;

  CommHandle parent = predefined::kCommNull;
  std::string inherited_keeper;  // of published names, in a job that was spawned
  runtime::Children children;
  int traced_spawns = 0;
  bool handles_errors = false;  // on some communicator of several ranks

  std::map<Integer, std::optional<void*>> streams;  // each MPIX_Stream's cudaStream_t
  Integer streams_made = 0;

  Leads<MessageLead> message_leads;
  Leads<WindowLead> window_leads;

 private:
  void define_communicator(CommHandle handle, coll::Team& team);
  void destroy(CommHandle comm);
};

// MPI's C interface has no argument that could carry this. It is never destroyed at exit, so that exit
// handlers may call MPI and a forked child may exit.
extern Process* running_process;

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

[[gnu::cold]] void reject_if_revoked(ContextId context);

inline void check_not_revoked(const Channel& channel) {
  if (process().messenger().has_revocations()) [[unlikely]] {
    reject_if_revoked(channel.context);
  }
}

inline Session& session_of(SessionHandle session) {
  return process().sessions.get(session, "session");
}

inline Window& window(WinHandle win) {
  return process().windows.get(win, "win");
}

}  // namespace weft::mpi
