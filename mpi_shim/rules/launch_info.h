#pragma once

// MPI_INFO_ENV: how this process was started.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// Fills MPI_INFO_ENV, in MPI_Init.
void describe_launch(int world_size);

void info_create_env(Integer argc, char** argv, InfoHandle& info);

}  // namespace weft::mpi
