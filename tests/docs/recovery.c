// Rank 1 dies, and the others go on without it.

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>

static int ranks_counted;

static int solve(MPI_Comm comm) {
  const int one = 1;
  return MPI_Allreduce(&one, &ranks_counted, 1, MPI_INT, MPI_SUM, comm);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Comm survivors = MPI_COMM_NULL;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Barrier(comm);
  if (rank == 1) {
    raise(SIGKILL);
  }

  int done = solve(comm) == MPI_SUCCESS;
  if (!done) {
    MPIX_Comm_revoke(comm);
  }
  if (MPIX_Comm_agree(comm, &done) != MPI_SUCCESS || !done) {
    MPIX_Comm_shrink(comm, &survivors);
  }

  if (solve(survivors) == MPI_SUCCESS) {
    printf("rank %d is one of %d survivors\n", rank, ranks_counted);
  }
  MPI_Finalize();
}
