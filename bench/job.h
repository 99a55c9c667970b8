#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  int rank;
  int size;
} Job;

static inline _Noreturn void fail(const char* subject, const char* cause) {
  fprintf(stderr, "weft_bench: %s: %s\n", subject, cause);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  exit(EXIT_FAILURE);
}
