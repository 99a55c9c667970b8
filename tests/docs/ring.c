#include <cuda_runtime_api.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int values[3] = {rank};  // its own, the previous rank's, and the sum of all
  int* on_gpu = NULL;
  if (cudaMalloc((void**)&on_gpu, sizeof values) != cudaSuccess) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  cudaMemcpy(on_gpu, values, sizeof values, cudaMemcpyHostToDevice);
  MPI_Sendrecv(on_gpu, 1, MPI_INT, (rank + 1) % size, 0, on_gpu + 1, 1, MPI_INT, (rank + size - 1) % size, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Allreduce(on_gpu, on_gpu + 2, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  cudaMemcpy(values, on_gpu, sizeof values, cudaMemcpyDeviceToHost);

  printf("rank %d got %d, and the sum is %d\n", rank, values[1], values[2]);
  MPI_Finalize();
}
