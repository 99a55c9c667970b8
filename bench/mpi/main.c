// Times MPI operations and checks their results. It builds with any MPI; bench/compare reads its output.

#include <string.h>

#include "bench/mpi/measure.h"

static const char kUsage[] =
    "usage: mpiexec -n N weft_bench [--memory host|mpi|device] [--seconds S | --check] ROW...\n"
    "\n"
    "Prints the microseconds that each row's operation takes. docs/performance.md describes the rows.\n"
    "  messages     pingpong, ring, stream, strided, indexed or halo, with :BYTES;\n"
    "               posted:DEPTH, unexpected:DEPTH, threads:COUNT\n"
    "  one-sided    put, get, accumulate, private_put or private_get, with :BYTES;\n"
    "               fetchadd, swap, private_fetchadd\n"
    "  collectives  barrier; broadcast, allreduce, reduce, reduce_scatter, scan, exscan, gather, scatter,\n"
    "               allgather, alltoall, alltoallv, ibroadcast, iallreduce or ialltoall, with :BYTES\n"
    "  floors       line, meeting; one_copy, two_copies, shared_sum, private_sum or copy, with :BYTES\n"
    "\n"
    "  --memory     host: malloc (the default); mpi: MPI_Alloc_mem;\n"
    "               device: cudaMalloc, rank r on GPU r modulo their number\n"
    "  --seconds    time to spend on each row (default 0.08)\n"
    "  --check      only check the results, and print no times\n"
    "\n"
    "example: mpiexec -n 2 weft_bench pingpong:8 allreduce:262144\n";

typedef struct {
  Memory memory;
  double budget_seconds;
  bool only_check;
  Row* rows;
  int row_count;
} Options;

// For what all ranks find alike: one of them says it.
static _Noreturn void refuse(Job job, const char* argument, const char* cause) {
  if (job.rank == 0) {
    fprintf(stderr, "weft_bench: %s: %s\n", argument, cause);
  }
  MPI_Finalize();
  exit(2);
}

static void parse_option(Job job, const char* name, const char* value, Options* options) {
  if (strcmp(name, "--memory") == 0) {
    options->memory = strcmp(value, "device") == 0 ? kDevice : strcmp(value, "mpi") == 0 ? kFromMpi : kHost;
    if (options->memory == kHost && strcmp(value, "host") != 0) {
      refuse(job, name, "must be host, mpi or device");
    }
  } else if (strcmp(name, "--seconds") == 0) {
    char* end = NULL;
    options->budget_seconds = strtod(value, &end);
    if (*end != '\0' || !(options->budget_seconds > 0)) {
      refuse(job, name, "must be a positive number");
    }
  } else {
    refuse(job, name, "unknown option; see --help");
  }
}

static Options parse_arguments(Job job, int argc, char** argv, Row* rows) {
  Options options = {.memory = kHost, .budget_seconds = 0.08, .rows = rows};
  for (int index = 1; index < argc; ++index) {
    const char* argument = argv[index];
    if (strcmp(argument, "--check") == 0) {
      options.only_check = true;
      continue;
    }
    if (argument[0] == '-') {
      parse_option(job, argument, ++index < argc ? argv[index] : "", &options);
      continue;
    }
    const char* problem = row_parse(argument, job, &options.rows[options.row_count++]);
    if (problem != NULL) {
      refuse(job, argument, problem);
    }
  }
  if (options.row_count == 0) {
    refuse(job, "no rows", "name at least one, such as allreduce:4096; see --help");
  }
  return options;
}

static void print_header(Job job, const char* memory) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  printf("library %.*s\n", (int)strcspn(version, "\n"), version);
  printf("ranks %d\nmemory %s\n", job.size, memory);
}

static void run_row(Row row, Job job, const Options* options) {
  char outcome[32] = "correct";
  if (options->only_check) {
    verify(row, job, options->memory);
  } else {
    snprintf(outcome, sizeof outcome, "%.4f us",
             1e6 * measure(row, job, options->memory, options->budget_seconds));
  }
  if (job.rank == 0) {
    printf("%s %s\n", row.name, outcome);
    fflush(stdout);
  }
}

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "--help") == 0) {
    fputs(kUsage, stdout);
    return 0;
  }
  int wanted_level = MPI_THREAD_SINGLE;
  for (int index = 1; index < argc; ++index) {
    if (strcmp(argv[index - 1], "--memory") == 0 && strcmp(argv[index], "device") == 0) {
      select_device_early();
    }
    const Operation* operation = operation_of(argv[index]);
    wanted_level = operation != NULL && operation->needs_threads ? MPI_THREAD_MULTIPLE : wanted_level;
  }
  int level = 0;
  MPI_Init_thread(&argc, &argv, wanted_level, &level);
  Job job;
  MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job.size);

  Row rows[argc];
  const Options options = parse_arguments(job, argc, argv, rows);
  const char* memory = options.memory == kDevice ? select_device(job.rank) : "host";
  if (job.rank == 0) {
    print_header(job, memory);
  }
  for (int index = 0; index < options.row_count; ++index) {
    run_row(options.rows[index], job, &options);
  }
  MPI_Finalize();
  return 0;
}
