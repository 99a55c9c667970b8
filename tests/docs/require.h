#pragma once

#include <mpi.h>

#include <cstdio>

inline void require(bool holds, const char* claim) {
  if (!holds) {
    std::fprintf(stderr, "it is not true that %s\n", claim);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}
