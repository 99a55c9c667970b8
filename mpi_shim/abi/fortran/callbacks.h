#pragma once

// The calls that cannot go through C: those that take a Fortran procedure, or an attribute's value. Each is
// named for its rule. A value is an MPI_Aint, or in MPI-1's forms a default integer.

#include <mpi.h>

#include "mpi_shim/rules/callbacks.h"

namespace weft::mpi::abi::fortran {

// ---- attributes.cpp

int comm_create_keyval(const char* name, ErasedFunction copy, ErasedFunction destroy, MPI_Fint* keyval,
                       const MPI_Fint* state);
int comm_create_keyval(const char* name, ErasedFunction copy, ErasedFunction destroy, MPI_Fint* keyval,
                       const MPI_Aint* state);
int type_create_keyval(const char* name, ErasedFunction copy, ErasedFunction destroy, MPI_Fint* keyval,
                       const MPI_Aint* state);
int win_create_keyval(const char* name, ErasedFunction copy, ErasedFunction destroy, MPI_Fint* keyval,
                      const MPI_Aint* state);

int comm_set_attr(const char* name, const MPI_Fint* comm, const MPI_Fint* keyval, const MPI_Fint* value);
int comm_set_attr(const char* name, const MPI_Fint* comm, const MPI_Fint* keyval, const MPI_Aint* value);
int type_set_attr(const char* name, const MPI_Fint* datatype, const MPI_Fint* keyval, const MPI_Aint* value);
int win_set_attr(const char* name, const MPI_Fint* win, const MPI_Fint* keyval, const MPI_Aint* value);

int comm_get_attr(const char* name, const MPI_Fint* comm, const MPI_Fint* keyval, MPI_Fint* value,
                  MPI_Fint* flag);
int comm_get_attr(const char* name, const MPI_Fint* comm, const MPI_Fint* keyval, MPI_Aint* value,
                  MPI_Fint* flag);
int type_get_attr(const char* name, const MPI_Fint* datatype, const MPI_Fint* keyval, MPI_Aint* value,
                  MPI_Fint* flag);
int win_get_attr(const char* name, const MPI_Fint* win, const MPI_Fint* keyval, MPI_Aint* value,
                 MPI_Fint* flag);

// ---- callbacks.cpp

int op_create(const char* name, ErasedFunction function, const MPI_Fint* commute, MPI_Fint* op);

int comm_create_errhandler(const char* name, ErasedFunction function, MPI_Fint* errhandler);
int win_create_errhandler(const char* name, ErasedFunction function, MPI_Fint* errhandler);
int file_create_errhandler(const char* name, ErasedFunction function, MPI_Fint* errhandler);
int session_create_errhandler(const char* name, ErasedFunction function, MPI_Fint* errhandler);

int grequest_start(const char* name, ErasedFunction query, ErasedFunction free, ErasedFunction cancel,
                   MPI_Aint* state, MPI_Fint* request);
int register_datarep(const char* name, const char* datarep, ErasedFunction to_memory, ErasedFunction to_file,
                     ErasedFunction extent, const MPI_Aint* state, std::size_t datarep_length);

}  // namespace weft::mpi::abi::fortran
