#pragma once

// The way to the native API, for weft/mpi.h.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// `runtime` is a weft::Runtime, and the last argument a std::optional of a weft::Team or an UntypedWindow.
void comm_get_native(CommHandle comm, const void* runtime, void* team);
void win_get_native(WinHandle win, const void* runtime, void* window);

}  // namespace weft::mpi
