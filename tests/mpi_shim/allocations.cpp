// An MPI program that fails if small transfers allocate once they are warm.

#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <thread>

namespace {

long allocations = 0;

void exchange(int partner) {
  int values[2] = {};
  int index = 0;
  MPI_Request requests[2];
  MPI_Irecv(&values[0], 1, MPI_INT, partner, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Barrier(MPI_COMM_WORLD);  // a message that is early needs storage, and when that happens is chance
  MPI_Isend(&values[1], 1, MPI_INT, partner, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

long allocations_in_rounds(int partner) {
  const long before = allocations;
  for (int round = 0; round < 500; ++round) {
    if (round % 250 == partner) {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));  // so that the partner must be woken
    }
    exchange(partner);
  }
  return allocations - before;
}

}  // namespace

// These replace the operators in Weft's libraries too.
void* operator new(std::size_t size_bytes) {
  ++allocations;
  void* memory = std::malloc(size_bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size_bytes*/) noexcept {
  std::free(memory);
}

int main() {
  int rank = -1;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const long cold = allocations_in_rounds(1 - rank);
  const long warm = allocations_in_rounds(1 - rank);
  std::printf("rank %d: %ld allocations cold, %ld warm\n", rank, cold, warm);
  MPI_Finalize();
  return cold > 0 && warm == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
