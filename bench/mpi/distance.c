#include "bench/mpi/distance.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/mpi/counter.h"

enum { kBatches = 5, kMeetings = 100 };

static Counter* share_counters(Job job) {
  long owner = getpid();
  MPI_Bcast(&owner, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  char name[64];
  snprintf(name, sizeof name, "/weft_bench.%ld", owner);
  const int file = shm_open(name, O_RDWR | O_CREAT, 0600);
  const bool is_open = file >= 0 && ftruncate(file, 2 * sizeof(Counter)) == 0;
  void* memory =
      is_open ? mmap(NULL, 2 * sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  MPI_Barrier(MPI_COMM_WORLD);
  if (job.rank == 0) {
    shm_unlink(name);
  }
  if (memory == MAP_FAILED) {
    fail("--distances", "cannot share memory");
  }
  close(file);
  return memory;
}

double measure_distance(Job job) {
  static Counter* counters = NULL;
  static size_t meetings = 0;
  if (counters == NULL) {
    counters = share_counters(job);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  double least = 1;
  for (int batch = 0; batch < kBatches; ++batch) {
    const double start = now();
    for (int count = 0; count < kMeetings; ++count) {
      set_counter(&counters[job.rank], ++meetings);
      await_counter(&counters[1 - job.rank], meetings);
    }
    const double seconds = (now() - start) / kMeetings;
    least = seconds < least ? seconds : least;
  }
  return least;
}
