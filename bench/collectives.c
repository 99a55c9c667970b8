#include "bench/collectives.h"

#include <limits.h>

static bool has_input_for_each(Operation operation) {
  return operation == kReduceScatter || operation == kScatter || operation == kAlltoall ||
         operation == kAlltoallv;
}

static bool has_output_for_each(Operation operation) {
  return operation == kGather || operation == kAllgather || operation == kAlltoall || operation == kAlltoallv;
}

bool is_other_collective(Operation operation) {
  return operation >= kReduce && operation <= kAlltoallv;
}

static Blocks equal_blocks(Row row, Job job, size_t count) {
  const Blocks blocks = {calloc((size_t)job.size, sizeof(int)), calloc((size_t)job.size, sizeof(int))};
  if (blocks.counts == NULL || blocks.displacements == NULL || count * (size_t)job.size > INT_MAX) {
    fail(row.name, "the blocks are too many or too large");
  }
  for (int rank = 0; rank < job.size; ++rank) {
    blocks.counts[rank] = (int)count;
    blocks.displacements[rank] = rank * (int)count;
  }
  return blocks;
}

void collective_create(Workload* workload, Row row, Job job, Memory memory) {
  const size_t count = row.size_bytes / sizeof(float);
  const size_t all = count * (size_t)job.size;
  *workload = (Workload){.row = row,
                         .job = job,
                         .input = buffer_create(memory, has_input_for_each(row.operation) ? all : count),
                         .output = buffer_create(memory, has_output_for_each(row.operation) ? all : count)};
  if (row.operation == kAlltoallv) {
    workload->blocks = equal_blocks(row, job, count);
  }
  pattern_sum(&workload->own, job.rank, job.rank);
  const int last_of_scan = row.operation == kScan ? job.rank : job.rank - 1;
  pattern_sum(&workload->expected, 0,
              row.operation == kScan || row.operation == kExscan ? last_of_scan : job.size - 1);
  buffer_write(&workload->output, &workload->own, 0);
}

void collective_run(Workload* workload) {
  const float* input = workload->input.data;
  float* output = workload->output.data;
  const int count = (int)(workload->row.size_bytes / sizeof(float));
  const Blocks blocks = workload->blocks;
  switch (workload->row.operation) {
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
    default:
      MPI_Alltoallv(input, blocks.counts, blocks.displacements, MPI_FLOAT, output, blocks.counts,
                    blocks.displacements, MPI_FLOAT, MPI_COMM_WORLD);
  }
}

bool collective_is_correct(const Workload* workload) {
  const Operation operation = workload->row.operation;
  const int rank = workload->job.rank;
  if (operation == kExscan ? rank == 0
                           : (operation == kReduce || operation == kGather) && rank != workload->root) {
    return true;
  }
  const size_t count = workload->row.size_bytes / sizeof(float);
  const size_t shift =
      (workload->shift + (has_input_for_each(operation) ? (size_t)rank * count : 0)) % kPeriod;
  const float* output = buffer_read(&workload->output);
  if (operation < kGather) {
    return pattern_matches(&workload->expected, shift, output, count);
  }
  for (int block = 0; block < (operation == kScatter ? 1 : workload->job.size); ++block) {
    const int source = operation == kScatter ? workload->root : block;
    Pattern sent;
    pattern_sum(&sent, source, source);
    if (!pattern_matches(&sent, shift, output + (size_t)block * count, count)) {
      return false;
    }
  }
  return true;
}
