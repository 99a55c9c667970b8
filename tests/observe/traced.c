// The jobs that test_observe.py watches: traced pass|fill-disk|abort|leave-early

#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

enum { kLaps = 50, kSmallBytes = 8, kLargeBytes = 300000 };

static void pass_round_the_ranks(int size_bytes) {
  static char data[kLargeBytes];
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    MPI_Send(data, size_bytes, MPI_BYTE, 1 % size, 0, MPI_COMM_WORLD);
  }
  MPI_Recv(data, size_bytes, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank != 0) {
    MPI_Send(data, size_bytes, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD);
  }
}

static void* pass_a_large_message(void* unused) {
  // A quote, a backslash, a control character, a whole character of two bytes and a cut one of three.
  pthread_setname_np(pthread_self(), "a\"b\\c\n\xc3\xa9\xe2\x82");
  pass_round_the_ranks(kLargeBytes);
  return unused;
}

int main(int argc, char** argv) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (strcmp(argv[1], "pass") == 0) {
    for (int lap = 0; lap < kLaps; ++lap) {
      pass_round_the_ranks(kSmallBytes);
    }
    pthread_t thread;
    pthread_create(&thread, NULL, pass_a_large_message, NULL);
    pthread_join(thread, NULL);
  } else if (strcmp(argv[1], "fill-disk") == 0) {
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 300, .rlim_max = 300});
  } else if (rank == 1) {
    if (strcmp(argv[1], "abort") == 0) {
      MPI_Abort(MPI_COMM_WORLD, 3);
    }
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
