#include "mpi_shim/rules/communicator.h"

#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

CommHandle add(Communicator made) {
  const CommHandle handle = process().communicators.add();
  process().communicators[handle] = std::move(made);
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

CommHandle add_communicator(std::unique_ptr<coll::Team> team, const Heritage& heritage) {
  if (team == nullptr) {
    return predefined::kCommNull;
  }
  Communicator made{heritage, team->channel(), team.get()};
  made.owned_team = std::move(team);
  return add(std::move(made));
}

CommHandle add_communicator(std::unique_ptr<coll::Bridge> bridge, const Heritage& heritage) {
  if (bridge == nullptr) {
    return predefined::kCommNull;
  }
  Communicator made{heritage, bridge->channel(), &bridge->local()};
  made.bridge = std::move(bridge);
  return add(std::move(made));
}

}  // namespace weft::mpi
