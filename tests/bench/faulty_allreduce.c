// Spoils the last element of every long float sum on rank 1, to show that a program checks its results.

#include <mpi.h>

int MPI_Allreduce(const void* input, void* output, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm communicator) {
  const int result = PMPI_Allreduce(input, output, count, type, operation, communicator);
  int rank = 0;
  PMPI_Comm_rank(communicator, &rank);
  if (rank == 1 && type == MPI_FLOAT && count > 100) {
    ((float*)output)[count - 1] += 1;
  }
  return result;
}
