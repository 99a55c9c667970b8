// A row of the comparison: one operation at one size, such as "allreduce:262144".
#pragma once

#include "bench/buffer.h"
#include "bench/job.h"
#include "bench/window.h"

typedef enum {
  kPingPong,
  kRate,
  kHalo,
  kCopy,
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
  kPut,
  kGet,
  kFetchAdd
} Operation;

typedef struct {
  const char* name;
  Operation operation;
  size_t size_bytes;
} Row;

// Returns NULL, or what is wrong with `text`.
const char* row_parse(const char* text, Job job, Row* row);
// How many of the row's operations one workload_run() makes.
int row_operations_per_run(Row row);

// For the forms with a count and a displacement for each rank.
typedef struct {
  int* counts;
  int* displacements;
} Blocks;

// A row's buffers and data while it runs.
typedef struct {
  Row row;
  Job job;
  Buffer input;
  Buffer output;
  Window window;        // only in the rows of one-sided access
  MPI_Datatype column;  // only in the halo's
  Pattern own;
  Pattern expected;
  size_t shift;
  int root;
  Blocks blocks;  // only in the rows of collectives.h
} Workload;

void workload_create(Workload* workload, Row row, Job job, Memory memory);
void workload_destroy(Workload* workload);

// Writes the next operation's input, which differs from the last in every element.
void workload_prepare(Workload* workload);
void workload_run(Workload* workload);
// Collective. Reads this rank's whole result, and ends the job if it is wrong.
void workload_check(const Workload* workload);
