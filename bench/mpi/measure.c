#include "bench/mpi/measure.h"

enum {
  kMinBatches = 7,
  kMaxBatches = 4096,
  kMaxTimedAlone = 1024,  // operations in a batch, when each has its own time
  kTimedAloneFromBytes = 4096,
  kVerifiedOperations = 3,
};

// Shorter than a time slice, so that on a busy machine most batches still run undisturbed.
static const double kBatchSeconds = 0.5e-3;

// All ranks hold the same values, so they take the same decisions.
typedef struct {
  double operation_seconds;
  double wall_seconds;
} Batch;

static void keep_slowest(double* seconds, int count) {
  MPI_Allreduce(MPI_IN_PLACE, seconds, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

// For operations too short to time one by one. Writing their few bytes of input is part of the time.
static Batch time_together(Workload* workload, int operations) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = now();
  for (int index = 0; index < operations; ++index) {
    workload_prepare(workload);
    workload->row.operation->run(workload);
  }
  double seconds = now() - start;
  workload_check(workload);
  keep_slowest(&seconds, 1);
  return (Batch){.operation_seconds = seconds / operations, .wall_seconds = seconds};
}

// As in an application, a rank writes its input before each operation and reads its result after it.
// Otherwise a library could profit from cache lines that stay with the other rank.
static Batch time_alone(Workload* workload, int operations) {
  double seconds[kMaxTimedAlone + 1];
  const double batch_start = now();
  for (int index = 0; index < operations; ++index) {
    workload_prepare(workload);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = now();
    workload->row.operation->run(workload);
    seconds[index] = now() - start - workload->computing_seconds;
    // A rank that starts to read early would take memory bandwidth from one that is still timed.
    MPI_Barrier(MPI_COMM_WORLD);
    workload_check(workload);
  }
  seconds[operations] = now() - batch_start;
  keep_slowest(seconds, operations + 1);

  Batch batch = {.wall_seconds = seconds[operations]};
  for (int index = 0; index < operations; ++index) {
    batch.operation_seconds += seconds[index] / operations;
  }
  return batch;
}

static int compare_doubles(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

static double median(double* values, int count) {
  qsort(values, (size_t)count, sizeof(double), compare_doubles);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double measure(Row row, Job job, Memory memory, double budget_seconds) {
  Workload workload;
  workload_create(&workload, row, job, memory);
  const size_t input_bytes = workload.input.count * sizeof(float);
  const bool alone = workload.is_timed_alone || input_bytes >= kTimedAloneFromBytes ||
                     (memory == kDevice && input_bytes > 0);

  double samples[kMaxBatches];
  int batches = 0;
  int operations = 1;
  double spent_seconds = 0;
  while (batches < kMinBatches || (spent_seconds < budget_seconds && batches < kMaxBatches)) {
    const Batch batch = alone ? time_alone(&workload, operations) : time_together(&workload, operations);
    samples[batches++] = batch.operation_seconds;
    spent_seconds += batch.wall_seconds;
    // Batches grow until they are long enough; the shorter ones were warm-up.
    if (batch.wall_seconds < kBatchSeconds && (!alone || operations < kMaxTimedAlone)) {
      operations *= 2;
      batches = 0;
      spent_seconds = 0;
    }
  }
  workload_destroy(&workload);

  const int warm_up = (batches + 3) / 4;
  const double seconds = median(samples + warm_up, batches - warm_up);
  return seconds / workload.operations_per_run;
}

void verify(Row row, Job job, Memory memory) {
  Workload workload;
  workload_create(&workload, row, job, memory);
  time_alone(&workload, kVerifiedOperations);
  workload_destroy(&workload);
}
