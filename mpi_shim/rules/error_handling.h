#pragma once

// Takes an error to its handler.

#include "mpi_shim/rules/error_codes.h"

namespace weft::mpi {

// The exception that is being handled, whatever its type.
Error current_error();
// Sends an error to the handler of `comm`, which the program may have freed, and not to that of the call.
void attribute_to(Error& error, CommHandle comm);
// Where the errors of a communicator or a window go while the program has chosen no handler for it.
enum class Unchosen : std::uint8_t { kAreFatal, kFollowTheWorld };

// Remembers an error, runs its handler, and gives the code to return. `object` is the call's communicator,
// window, file, session or error handler, and need not be valid.
ErrorClass raise(const Error& error, std::string_view function, AnyHandle object, Unchosen unchosen);
// For MPI_Comm_call_errhandler and its like.
void call_errhandler(const Recipient& recipient, ErrorClass errorcode, std::string_view function);

void comm_get_errhandler(CommHandle comm, ErrhandlerHandle& errhandler);
void comm_set_errhandler(CommHandle comm, ErrhandlerHandle errhandler);
void comm_call_errhandler(CommHandle comm, ErrorClass errorcode);

}  // namespace weft::mpi
