#pragma once

#include <memory>

#include "host/peers/group.h"
#include "mpi_shim/rules/error_handler.h"

namespace weft::mpi {

class AttachedBuffer;

struct Session {
  ErrorHandler errhandler;
  Integer thread_level = symbol::kThreadMultiple;
  std::shared_ptr<AttachedBuffer> attached_buffer;
};

struct HeldGroup {
  std::shared_ptr<const Group> members;
  SessionHandle session;  // from which it derives; null in the world model
};

}  // namespace weft::mpi
