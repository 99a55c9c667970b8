// MPICH's mpicxx links every program with libmpicxx, which binds these when it is loaded. Only the C++
// bindings' user callbacks would call them, and Weft does not support those.

#include "mpi_shim/abi/failure.h"

using weft::mpi::abi::unsupported;

extern "C" {

int MPII_Errhandler_set_cxx() {
  return unsupported(__func__);
}

int MPII_Keyval_set_proxy() {
  return unsupported(__func__);
}

int MPII_Op_set_cxx() {
  return unsupported(__func__);
}

int MPIX_Comm_create_errhandler_x() {
  return unsupported(__func__);
}

int MPIX_File_create_errhandler_x() {
  return unsupported(__func__);
}

int MPIX_Op_create_x() {
  return unsupported(__func__);
}

int MPIX_Win_create_errhandler_x() {
  return unsupported(__func__);
}
}
