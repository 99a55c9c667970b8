#pragma once

#include <memory>
#include <string>

#include "coll/team.h"
#include "mpi_shim/names.h"

namespace weft::mpi {

struct Communicator {
  // For point-to-point calls. In an inter-communicator its group is the remote one, and its rank the local.
  const Channel& channel() const { return messages; }
  void adopt(coll::Team& members) {
    team = &members;
    messages = members.channel();
  }

  Channel messages;
  coll::Team* team = nullptr;
  std::unique_ptr<coll::Team> owned_team;  // null in the predefined ones
  ErrhandlerHandle errhandler = predefined::kErrorsAreFatal;
  std::string name;
  int users = 1;  // the program's handle, and each request
};

}  // namespace weft::mpi
