// A ring and a sum on device buffers, built against Open MPI by test_open_mpi.py.

#include <cuda_runtime_api.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostInts = 300001 };

static int numbers[kMostInts];

static void require(int holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "failed: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

// Whether element i is first + step * i.
static int holds_sequence(const int* buffer, int count, int first, int step) {
  require(cudaMemcpy(numbers, buffer, count * sizeof(int), cudaMemcpyDefault) == cudaSuccess, "reading");
  for (int index = 0; index < count; ++index) {
    if (numbers[index] != first + step * index) {
      return 0;
    }
  }
  return 1;
}

// The buffers are new in each round, at addresses that UCX or Open MPI has seen before.
static void run_round(int rank, int size, int count, int round) {
  void* input = NULL;
  void* output = NULL;
  require(cudaMalloc(&input, count * sizeof(int)) == cudaSuccess, "cudaMalloc");
  require(cudaMalloc(&output, count * sizeof(int)) == cudaSuccess, "cudaMalloc");
  for (int index = 0; index < count; ++index) {
    numbers[index] = round + rank + index;
  }
  require(cudaMemcpy(input, numbers, count * sizeof(int), cudaMemcpyDefault) == cudaSuccess, "writing");
  require(cudaDeviceSynchronize() == cudaSuccess, "cudaDeviceSynchronize");

  const int previous = (rank + size - 1) % size;
  MPI_Sendrecv(input, count, MPI_INT, (rank + 1) % size, 0, output, count, MPI_INT, previous, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  require(holds_sequence(output, count, round + previous, 1), "MPI_Sendrecv");
  MPI_Allreduce(input, output, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  require(holds_sequence(output, count, size * round + size * (size - 1) / 2, size), "MPI_Allreduce");
  require(cudaFree(input) == cudaSuccess && cudaFree(output) == cudaSuccess, "cudaFree");
}

int main(int argc, char** argv) {
  const char* local_rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
  if (local_rank == NULL || cudaSetDevice((int)strtol(local_rank, NULL, 10)) != cudaSuccess) {
    return 1;
  }
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int counts[] = {2, 4099, kMostInts, kMostInts};
  for (int round = 0; round < 4; ++round) {
    run_round(rank, size, counts[round], round);
  }
  printf("right\n");
  return MPI_Finalize();
}
