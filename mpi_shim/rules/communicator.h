#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "coll/team.h"
#include "mpi_shim/rules/attributes.h"
#include "mpi_shim/rules/error_handler.h"

namespace weft::mpi {

class AttachedBuffer;

struct Communicator {
  // For point-to-point calls. In an inter-communicator its group is the remote one, and its rank the local.
  const Channel& channel() const { return messages; }
  bool is_inter() const { return messages.group != team->group().get(); }
  void adopt(coll::Team& members) {
    team = &members;
    messages = members.channel();
  }

  Channel messages;
  coll::Team* team = nullptr;
  std::unique_ptr<coll::Team> owned_team;  // null in the predefined ones
  ErrorHandler errhandler;
  Attributes attributes;
  std::string name;
  std::shared_ptr<AttachedBuffer> attached_buffer;
  // How many partitioned requests have been made, by whether they send, by rank and by tag.
  std::map<std::tuple<bool, Integer, Integer>, std::uint64_t> partitioned_inits;
  int users = 1;  // the program's handle, and each request
};

// For a call that cannot take an inter-communicator.
Communicator& intra_communicator(CommHandle comm, const char* name = "comm");

}  // namespace weft::mpi
