#pragma once

#include <mpi.h>

namespace weft::mpi::abi {

// What the predefined attribute callbacks do, in the ABIs where they are real functions.

inline int copy_attribute(void* value, void* copy, int* flag) {
  *static_cast<void**>(copy) = value;
  *flag = 1;
  return MPI_SUCCESS;
}

inline int drop_attribute(int* flag) {
  *flag = 0;
  return MPI_SUCCESS;
}

}  // namespace weft::mpi::abi
