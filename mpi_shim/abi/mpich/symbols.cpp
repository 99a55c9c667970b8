// What binaries built for MPICH import besides the functions of the table.

#include <mpi.h>

#include "mpi_shim/abi/predefined_callbacks.h"

// Only the addresses of these three matter.
struct MPIR_T_pvar_handle_s {};

namespace {

int unweighted;
int weights_empty;
MPIR_T_pvar_handle_s all_handles;

}  // namespace

int* const MPI_UNWEIGHTED = &unweighted;
int* const MPI_WEIGHTS_EMPTY = &weights_empty;
MPI_T_pvar_handle const MPI_T_PVAR_ALL_HANDLES = &all_handles;

int MPIR_Dup_fn(MPI_Comm, int, void*, void* value, void* copy, int* flag) {
  return weft::mpi::abi::copy_attribute(value, copy, flag);
}
