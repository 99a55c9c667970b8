#pragma once

// Starting more processes. The root starts a job, whose MPI_Init connects to a port of the root's.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void comm_spawn(const char* command, char** argv, Integer maxprocs, InfoHandle info, Integer root,
                CommHandle comm, CommHandle& intercomm, int* array_of_errcodes);
void comm_spawn_multiple(Integer count, char** array_of_commands, char*** array_of_argv,
                         ArrayIn<Integer> array_of_maxprocs, ArrayIn<InfoHandle> array_of_info, Integer root,
                         CommHandle comm, CommHandle& intercomm, int* array_of_errcodes);
void comm_get_parent(CommHandle& parent);

// False for a bad communicator.
bool has_rank(CommHandle comm, Integer rank);

// For a process that has just joined its job. It is collective.
void meet_parents_if_spawned();
Integer universe_size();

}  // namespace weft::mpi
