#pragma once

// The one place where a failure becomes a code. Each function runs the error handler that applies, and
// returns if that does. A handler that is written in C++ may throw.

#include <mpi.h>

#include "mpi_shim/names.h"

namespace weft::mpi::abi {

// The object whose handler applies. The pointer may be null.
[[gnu::cold]] AnyHandle comm_of(MPI_Comm comm) noexcept;
[[gnu::cold]] AnyHandle comm_of(const MPI_Comm* comm) noexcept;
[[gnu::cold]] AnyHandle win_of(MPI_Win win) noexcept;
[[gnu::cold]] AnyHandle win_of(const MPI_Win* win) noexcept;
[[gnu::cold]] AnyHandle file_of(MPI_File file = MPI_FILE_NULL) noexcept;
[[gnu::cold]] AnyHandle file_of(const MPI_File* file) noexcept;
[[gnu::cold]] AnyHandle session_of(MPI_Session session) noexcept;
[[gnu::cold]] AnyHandle session_of(const MPI_Session* session) noexcept;
[[gnu::cold]] AnyHandle group_of(MPI_Group group) noexcept;
[[gnu::cold]] AnyHandle errhandler_of(MPI_Errhandler errhandler) noexcept;

// For the exception that is being handled.
[[gnu::cold]] int fail(const char* function, AnyHandle object = predefined::kCommNull);
// The same for the tool interface, which has no error handlers.
[[gnu::cold]] int fail_in_tool(const char* function);

// For a function that Weft exports only so that programs load.
[[gnu::cold]] int unsupported(const char* function, AnyHandle object = predefined::kCommNull);

}  // namespace weft::mpi::abi
