// usage: mpiexec -n 2 gpu_static_runtime
//
// A static CUDA runtime, which is nvcc's default, allocates where no other library can watch. Weft must know
// its buffers all the same, also those from before MPI_Init. gpu_shared_runtime is this program for the
// simulator.

#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int kSmallWords = 288 / sizeof(int);
constexpr int kLargeWords = (1 << 20) / sizeof(int);

void expect(bool holds, const char* complaint) {
  if (!holds) {
    std::fprintf(stderr, "%s\n", complaint);
    std::exit(1);
  }
}

void check(cudaError_t error) {
  expect(error == cudaSuccess, cudaGetErrorString(error));
}

__global__ void count_from(int first, int* words, int count) {
  for (int index = threadIdx.x; index < count; index += blockDim.x) {
    words[index] = first + index;
  }
}

int* allocate() {
  int* words = nullptr;
  check(cudaMalloc(&words, kLargeWords * sizeof(int)));
  return words;
}

// Each call sends other numbers.
void pass_on(int* source, int* target, int count, int distance) {
  static int calls = 0;
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int sender = (rank + size - distance) % size;
  const int first = ++calls * size;
  count_from<<<1, 256>>>(first + rank, source, count);
  check(cudaDeviceSynchronize());
  MPI_Sendrecv(source, count, MPI_INT, (rank + distance) % size, 0, target, count, MPI_INT, sender, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  std::vector<int> received(count);
  check(cudaMemcpy(received.data(), target, count * sizeof(int), cudaMemcpyDeviceToHost));
  for (int index = 0; index < count; ++index) {
    expect(received[index] == first + sender + index, "a message arrived with wrong data");
  }
}

}  // namespace

int main(int argc, char** argv) {
  int devices = 0;
  const char* rank = std::getenv("PMI_RANK");
  check(cudaGetDeviceCount(&devices));
  check(cudaSetDevice(rank != nullptr ? std::atoi(rank) % devices : 0));
  int* early = allocate();
  MPI_Init(&argc, &argv);
  int* late = allocate();
  for (const int distance : {0, 1}) {
    for (const int count : {kSmallWords, kLargeWords}) {
      pass_on(early, late, count, distance);
      pass_on(late, early, count, distance);
    }
  }
  MPI_Finalize();
  std::puts("All messages arrived");
}
