#pragma once

#include "coll/team.h"
#include "host/rma/window.h"
#include "mpi_shim/rules/handle.h"

namespace weft::mpi::io {

// A position that the ranks of a file share. It is one word of a window at rank 0, so it needs no file beside
// the program's and no call by that rank.
class SharedPointer {
 public:
  // These two are collective.
  void open(coll::Team& team);
  void close();

  // Gives the position before.
  Integer advance(Integer positions) { return update(rma::Update::Kind::kReduce, positions); }
  void set(Integer position) { update(rma::Update::Kind::kReplace, position); }

 private:
  Integer update(rma::Update::Kind kind, Integer operand);

  std::unique_ptr<rma::Window> window_;  // null in a team of one
  Integer alone_ = 0;
};

}  // namespace weft::mpi::io
