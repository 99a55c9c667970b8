#pragma once

#include "mpi_shim/rules/arguments.h"
#include "mpi_shim/rules/error.h"

namespace weft::mpi {

// The exception that is being handled, whatever its type.
Error current_error();
// Keeps an error's message for MPI_Error_string.
void remember(const Error& error, std::string_view function);
// Remembers an error and runs its handler. `comm` is the call's communicator, which need not be valid.
void raise(const Error& error, std::string_view function, CommHandle comm);

void comm_get_errhandler(CommHandle comm, ErrhandlerHandle& errhandler);
void comm_set_errhandler(CommHandle comm, ErrhandlerHandle errhandler);
void comm_call_errhandler(CommHandle comm, ErrorClass errorcode);
void errhandler_free(ErrhandlerHandle& errhandler);
void error_class(ErrorClass errorcode, ErrorClass& errorclass);
void error_string(ErrorClass errorcode, TextOut string, Integer& resultlen);

}  // namespace weft::mpi
