// Starts, checks an allreduce, and prints the mean of the ranks' memory and descriptors.

#include <dirent.h>
#include <mpi.h>
#include <stdio.h>

// A page that several processes share counts for each by its share.
static long proportional_kibibytes(void) {
  FILE* file = fopen("/proc/self/smaps_rollup", "r");
  long size = 0;
  char line[256];
  while (file != NULL && size == 0 && fgets(line, sizeof line, file) != NULL) {
    sscanf(line, "Pss: %ld", &size);
  }
  if (file != NULL) {
    fclose(file);
  }
  return size;
}

static long open_descriptors(void) {
  DIR* folder = opendir("/proc/self/fd");
  long count = -3;  // for ".", ".." and the folder's own
  while (folder != NULL && readdir(folder) != NULL) {
    ++count;
  }
  if (folder != NULL) {
    closedir(folder);
  }
  return count;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, size, sum, length;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (sum != size * (size - 1) / 2) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  long costs[] = {proportional_kibibytes(), open_descriptors()};
  MPI_Allreduce(MPI_IN_PLACE, costs, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  char library[MPI_MAX_LIBRARY_VERSION_STRING];
  MPI_Get_library_version(library, &length);
  if (rank == 0) {
    printf("costs %d %ld %ld %s\n", size, costs[0] / size, costs[1] / size, library);
  }
  return MPI_Finalize();
}
