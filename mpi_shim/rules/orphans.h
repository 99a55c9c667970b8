#pragma once

#include <vector>

#include "mpi_shim/rules/handle.h"

namespace weft {
class ReceiveRequest;
}

namespace weft::mpi {

struct Operation;

// The operations that go on without a handle: those whose requests were freed, and buffered sends.
class Orphans {
 public:
  void adopt(RequestHandle handle);
  // Null unless the handle is that of an orphan.
  Operation* find(RequestHandle handle) const;
  // For MPI_Comm_disconnect.
  void finish_on(CommHandle comm);
  // For MPI_Finalize.
  void finish_sends();
  std::vector<ReceiveRequest*> pending_receives() const;

 private:
  void sweep();

  std::vector<RequestHandle> handles_;
  std::size_t next_sweep_ = 1;
};

}  // namespace weft::mpi
