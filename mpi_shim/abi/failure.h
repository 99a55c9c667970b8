#pragma once

// The one place where a failure becomes a code. Each function runs the error handler that applies, and
// returns if that does.

#include <mpi.h>

#include "mpi_shim/rules/handle.h"

namespace weft::mpi::abi {

// For the exception that is being handled.
[[gnu::cold]] int fail(const char* function, MPI_Comm comm = MPI_COMM_NULL) noexcept;
[[gnu::cold]] int fail(const char* function, const MPI_Comm* comm) noexcept;

// For a function that has no rule.
[[gnu::cold]] int unsupported(const char* function, MPI_Comm comm = MPI_COMM_NULL) noexcept;
[[gnu::cold]] int unsupported(const char* function, const MPI_Comm* comm) noexcept;
// The same for the tool interface, which has no error handlers.
[[gnu::cold]] int unsupported_tool(const char* function) noexcept;

}  // namespace weft::mpi::abi
