#include "mpi_shim/rules/communicator.h"

#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/recovery.h"

namespace weft::mpi {
namespace {

CommHandle add(Communicator made) {
  const CommHandle handle = process().communicators.add();
  process().communicators[handle] = std::move(made);
  note_errors_are_handled(handle);
  return handle;
}

}  // namespace

Communicator& intra_communicator(CommHandle comm, const char* name) {
  Communicator& found = communicator(comm, name);
  if (found.is_inter()) {
    reject(ErrorClass::kComm, name, " is an inter-communicator, which this call cannot take");
  }
  return found;
}

Communicator& inter_communicator(CommHandle comm, const char* name) {
  Communicator& found = communicator(comm, name);
  if (!found.is_inter()) {
    reject(ErrorClass::kComm, name, " is not an inter-communicator");
  }
  return found;
}

Communicator make_communicator(std::unique_ptr<coll::Team> team, const Heritage& heritage) {
  Communicator made{heritage, team->channel(), team.get()};
  made.owned_team = std::move(team);
  return made;
}

Communicator make_communicator(std::unique_ptr<coll::Bridge> bridge, const Heritage& heritage) {
  Communicator made{heritage, bridge->channel(), &bridge->local()};
  made.bridge = std::move(bridge);
  return made;
}

CommHandle add_communicator(std::unique_ptr<coll::Team> team, const Heritage& heritage) {
  return team != nullptr ? add(make_communicator(std::move(team), heritage)) : predefined::kCommNull;
}

CommHandle add_communicator(std::unique_ptr<coll::Bridge> bridge, const Heritage& heritage) {
  return bridge != nullptr ? add(make_communicator(std::move(bridge), heritage)) : predefined::kCommNull;
}

}  // namespace weft::mpi
