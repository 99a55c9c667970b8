// Each rank checks an allreduce, and says where it runs. With "abort" or "die", the last rank does that
// instead.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kCount = 1 << 18 };

static int sums_correctly(int rank, int size) {
  static int numbers[kCount];
  for (int index = 0; index < kCount; ++index) {
    numbers[index] = index + rank;
  }
  MPI_Allreduce(MPI_IN_PLACE, numbers, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  int wrong = 0;
  for (int index = 0; index < kCount; ++index) {
    wrong += numbers[index] != index * size + size * (size - 1) / 2;
  }
  return wrong == 0;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, size, neighbours, length, has_number, *program_number;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &neighbours);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program_number, &has_number);

  const char* task = argc > 1 && rank == size - 1 ? argv[1] : "";
  if (strcmp(task, "abort") == 0) {
    MPI_Abort(MPI_COMM_WORLD, 7);
  } else if (strcmp(task, "die") == 0) {
    raise(SIGKILL);
  } else if (strcmp(task, "") != 0 && system(task) != 0) {
    return 1;
  }
  if (!sums_correctly(rank, size)) {
    return 1;
  }
  char host[64], library[MPI_MAX_LIBRARY_VERSION_STRING];
  gethostname(host, sizeof host);
  MPI_Get_library_version(library, &length);
  printf("%.4s: rank %d of %d on %s among %d, program %d\n", library, rank, size, host, neighbours,
         has_number ? *program_number : -1);
  return MPI_Finalize();
}
