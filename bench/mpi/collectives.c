// Collectives on floats. A row's size is that of one block, and reductions are sums.

#include <limits.h>

#include "bench/mpi/row.h"

typedef enum {
  kBarrier,
  kBroadcast,
  kAllreduce,
  kReduce,
  kReduceScatter,
  kScan,
  kExscan,
  kGather,
  kScatter,
  kAllgather,
  kAlltoall,
  kAlltoallv,
} Collective;

static bool has_input_for_each(Collective kind) {
  return kind == kReduceScatter || kind == kScatter || kind == kAlltoall || kind == kAlltoallv;
}

static bool has_output_for_each(Collective kind) {
  return kind == kGather || kind == kAllgather || kind == kAlltoall || kind == kAlltoallv;
}

// The counts of all ranks, and then their displacements.
static int* equal_blocks(const Workload* workload) {
  const int ranks = workload->job.size;
  if ((size_t)workload->count * (size_t)ranks > INT_MAX) {
    fail(workload->row.name, "the blocks are too many or too large");
  }
  int* blocks = allocate(2 * (size_t)ranks, sizeof(int));
  for (int rank = 0; rank < ranks; ++rank) {
    blocks[rank] = workload->count;
    blocks[ranks + rank] = rank * workload->count;
  }
  return blocks;
}

static void create(Workload* workload) {
  const Collective kind = (Collective)workload->variant;
  const Job job = workload->job;
  const size_t count = (size_t)workload->count;
  const size_t all = count * (size_t)job.size;
  const int last_of_scan = kind == kScan ? job.rank : job.rank - 1;
  pattern_sum(&workload->own, job.rank, job.rank);
  pattern_sum(&workload->expected, 0, kind == kScan || kind == kExscan ? last_of_scan : job.size - 1);
  workload_create_buffers(workload, has_input_for_each(kind) ? all : count,
                          has_output_for_each(kind) ? all : count);
  workload->state = kind == kAlltoallv ? equal_blocks(workload) : NULL;
}

static const Buffer* result_of(const Workload* workload) {
  const bool is_source = workload->variant == kBroadcast && workload->job.rank == workload->root;
  return is_source ? &workload->input : &workload->output;
}

static void run(Workload* workload) {
  const float* input = workload->input.data;
  float* output = workload->output.data;
  const int count = workload->count;
  const int* counts = workload->state;
  switch ((Collective)workload->variant) {
    case kBarrier:
      MPI_Barrier(MPI_COMM_WORLD);
      break;
    case kBroadcast:
      MPI_Bcast(result_of(workload)->data, count, MPI_FLOAT, workload->root, MPI_COMM_WORLD);
      break;
    case kAllreduce:
      MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case kReduce:
      MPI_Reduce(input, output, count, MPI_FLOAT, MPI_SUM, workload->root, MPI_COMM_WORLD);
      break;
    case kReduceScatter:
      MPI_Reduce_scatter_block(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case kScan:
      MPI_Scan(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case kExscan:
      MPI_Exscan(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case kGather:
      MPI_Gather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, workload->root, MPI_COMM_WORLD);
      break;
    case kScatter:
      MPI_Scatter(input, count, MPI_FLOAT, output, count, MPI_FLOAT, workload->root, MPI_COMM_WORLD);
      break;
    case kAllgather:
      MPI_Allgather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD);
      break;
    case kAlltoall:
      MPI_Alltoall(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD);
      break;
    case kAlltoallv:
      MPI_Alltoallv(input, counts, counts + workload->job.size, MPI_FLOAT, output, counts,
                    counts + workload->job.size, MPI_FLOAT, MPI_COMM_WORLD);
      break;
  }
}

static bool has_result(const Workload* workload) {
  const Collective kind = (Collective)workload->variant;
  const bool is_root = workload->job.rank == workload->root;
  if (kind == kExscan) {
    return workload->job.rank != 0;
  }
  return is_root || (kind != kReduce && kind != kGather);
}

static bool is_correct(const Workload* workload) {
  const Collective kind = (Collective)workload->variant;
  if (!has_result(workload)) {
    return true;
  }
  const size_t count = (size_t)workload->count;
  const size_t skipped = has_input_for_each(kind) ? (size_t)workload->job.rank * count : 0;
  const size_t shift = (workload->shift + skipped) % kPeriod;
  const float* output = buffer_read(result_of(workload));
  if (kind < kGather && kind != kBroadcast) {
    return pattern_matches(&workload->expected, shift, output, count);
  }
  for (int block = 0; block < (has_output_for_each(kind) ? workload->job.size : 1); ++block) {
    const int source = has_output_for_each(kind) ? block : workload->root;
    if (!pattern_of_rank_matches(&workload->own, source - workload->job.rank, shift,
                                 output + (size_t)block * count, count)) {
      return false;
    }
  }
  return true;
}

// ---- Overlap: a rank starts the collective, computes, and then waits

static void create_overlapped(Workload* workload) {
  create(workload);
  workload->is_timed_alone = true;
}

static void start(const Workload* workload, MPI_Request* request) {
  const float* input = workload->input.data;
  float* output = workload->output.data;
  const int count = workload->count;
  if (workload->variant == kBroadcast) {
    MPI_Ibcast(result_of(workload)->data, count, MPI_FLOAT, workload->root, MPI_COMM_WORLD, request);
  } else if (workload->variant == kAllreduce) {
    MPI_Iallreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, request);
  } else {
    MPI_Ialltoall(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD, request);
  }
}

// Keeps the CPU busy, and gives the time that has passed.
static double compute(double seconds) {
  const double begin = now();
  double passed = 0;
  while (passed < seconds) {
    passed = now() - begin;
  }
  return passed;
}

// The computation outlasts the collective, and has a test between its steps. What counts is the time in MPI.
static void run_overlapped(Workload* workload) {
  enum { kSteps = 4 };
  const double seconds = 4e-6 + (double)workload->row.parameter / 2e9;

  MPI_Request request;
  start(workload, &request);
  workload->computing_seconds = compute(seconds / kSteps);
  int is_done = 0;
  for (int step = 1; step < kSteps; ++step) {
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    workload->computing_seconds += compute(seconds / kSteps);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

const Operation kCollectiveOperations[] = {
    {"barrier", kNoParameter, create, run, is_correct, .variant = kBarrier},
    {"broadcast", kBytes, create, run, is_correct, .variant = kBroadcast},
    {"allreduce", kBytes, create, run, is_correct, .variant = kAllreduce},
    {"reduce", kBytes, create, run, is_correct, .variant = kReduce},
    {"reduce_scatter", kBytes, create, run, is_correct, .variant = kReduceScatter},
    {"scan", kBytes, create, run, is_correct, .variant = kScan},
    {"exscan", kBytes, create, run, is_correct, .variant = kExscan},
    {"gather", kBytes, create, run, is_correct, .variant = kGather},
    {"scatter", kBytes, create, run, is_correct, .variant = kScatter},
    {"allgather", kBytes, create, run, is_correct, .variant = kAllgather},
    {"alltoall", kBytes, create, run, is_correct, .variant = kAlltoall},
    {"alltoallv", kBytes, create, run, is_correct, .variant = kAlltoallv},
    {"ibroadcast", kBytes, create_overlapped, run_overlapped, is_correct, .variant = kBroadcast},
    {"iallreduce", kBytes, create_overlapped, run_overlapped, is_correct, .variant = kAllreduce},
    {"ialltoall", kBytes, create_overlapped, run_overlapped, is_correct, .variant = kAlltoall},
    {NULL}};
