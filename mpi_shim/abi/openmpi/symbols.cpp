// What binaries built for Open MPI import besides the functions and the handles of the tables.

#include <mpi.h>

#include "mpi_shim/abi/predefined_callbacks.h"

using weft::mpi::abi::copy_attribute;
using weft::mpi::abi::drop_attribute;

extern "C" {
// No constant of mpi.h names it, but the header declares it.
MPI_Datatype_object ompi_mpi_ldblcplex;
}

int OMPI_C_MPI_DUP_FN(MPI_Comm, int, void*, void* value, void* copy, int* flag) {
  return copy_attribute(value, copy, flag);
}

int OMPI_C_MPI_NULL_COPY_FN(MPI_Comm, int, void*, void*, void*, int* flag) {
  return drop_attribute(flag);
}

int OMPI_C_MPI_NULL_DELETE_FN(MPI_Comm, int, void*, void*) {
  return MPI_SUCCESS;
}

int OMPI_C_MPI_COMM_DUP_FN(MPI_Comm, int, void*, void* value, void* copy, int* flag) {
  return copy_attribute(value, copy, flag);
}

int OMPI_C_MPI_COMM_NULL_COPY_FN(MPI_Comm, int, void*, void*, void*, int* flag) {
  return drop_attribute(flag);
}

int OMPI_C_MPI_COMM_NULL_DELETE_FN(MPI_Comm, int, void*, void*) {
  return MPI_SUCCESS;
}

int OMPI_C_MPI_TYPE_DUP_FN(MPI_Datatype, int, void*, void* value, void* copy, int* flag) {
  return copy_attribute(value, copy, flag);
}

int OMPI_C_MPI_TYPE_NULL_COPY_FN(MPI_Datatype, int, void*, void*, void*, int* flag) {
  return drop_attribute(flag);
}

int OMPI_C_MPI_TYPE_NULL_DELETE_FN(MPI_Datatype, int, void*, void*) {
  return MPI_SUCCESS;
}

int OMPI_C_MPI_WIN_DUP_FN(MPI_Win, int, void*, void* value, void* copy, int* flag) {
  return copy_attribute(value, copy, flag);
}

int OMPI_C_MPI_WIN_NULL_COPY_FN(MPI_Win, int, void*, void*, void*, int* flag) {
  return drop_attribute(flag);
}

int OMPI_C_MPI_WIN_NULL_DELETE_FN(MPI_Win, int, void*, void*) {
  return MPI_SUCCESS;
}
