#include "bench/row.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

static const char* parse_size(const char* text, size_t* size_bytes) {
  char* end = NULL;
  const unsigned long long value = strtoull(text, &end, 10);
  if (!isdigit((unsigned char)text[0]) || *end != '\0' || value % sizeof(float) != 0) {
    return "the size must be a number of bytes that is a multiple of 4";
  }
  if (value / sizeof(float) > INT_MAX) {
    return "the size must be below 8 GiB";
  }
  *size_bytes = value;
  return NULL;
}

const char* row_parse(const char* text, Job job, Row* row) {
  static const struct {
    const char* prefix;
    Operation operation;
  } kSized[] = {{"pingpong:", kPingPong}, {"broadcast:", kBroadcast}, {"allreduce:", kAllreduce}};

  *row = (Row){.name = text, .operation = kBarrier};
  if (strcmp(text, "barrier") == 0) {
    return NULL;
  }
  for (size_t index = 0; index < sizeof kSized / sizeof kSized[0]; ++index) {
    const size_t length = strlen(kSized[index].prefix);
    if (strncmp(text, kSized[index].prefix, length) == 0) {
      row->operation = kSized[index].operation;
      if (row->operation == kPingPong && job.size < 2) {
        return "a ping-pong needs at least 2 ranks";
      }
      return parse_size(text + length, &row->size_bytes);
    }
  }
  return "a row is barrier, pingpong:BYTES, broadcast:BYTES or allreduce:BYTES";
}

void workload_create(Workload* workload, Row row, Job job, Memory memory) {
  const size_t count = row.size_bytes / sizeof(float);
  *workload = (Workload){
      .row = row, .job = job, .input = buffer_create(memory, count), .output = buffer_create(memory, count)};
  if (row.operation == kAllreduce) {
    pattern_sum(&workload->own, job.rank, job.rank);
    pattern_sum(&workload->expected, 0, job.size - 1);
  } else {
    // Every rank sends the same data, so a receiver need not know the sender.
    pattern_sum(&workload->own, 0, 0);
    workload->expected = workload->own;
  }
  buffer_write(&workload->output, &workload->own, workload->shift);
}

void workload_destroy(Workload* workload) {
  buffer_destroy(&workload->input);
  buffer_destroy(&workload->output);
}

void workload_prepare(Workload* workload) {
  workload->shift = workload->shift + 1 < kPeriod ? workload->shift + 1 : 0;
  // A fixed root could run ahead of the others, and the row would show a rate instead of a latency.
  workload->root = workload->root + 1 < workload->job.size ? workload->root + 1 : 0;
  buffer_write(&workload->input, &workload->own, workload->shift);
}

static void ping_pong(int rank, const float* input, float* output, int count) {
  if (rank == 0) {
    MPI_Send(input, count, MPI_FLOAT, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(output, count, MPI_FLOAT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (rank == 1) {
    MPI_Recv(output, count, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(input, count, MPI_FLOAT, 0, 0, MPI_COMM_WORLD);
  }
}

void workload_run(const Workload* workload) {
  float* input = workload->input.data;
  float* output = workload->output.data;
  const int count = (int)workload->input.count;
  const int rank = workload->job.rank;
  switch (workload->row.operation) {
    case kPingPong:
      ping_pong(rank, input, output, count);
      break;
    case kBarrier:
      MPI_Barrier(MPI_COMM_WORLD);
      break;
    case kBroadcast:
      MPI_Bcast(rank == workload->root ? input : output, count, MPI_FLOAT, workload->root, MPI_COMM_WORLD);
      break;
    case kAllreduce:
      MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
  }
}

void workload_check(const Workload* workload) {
  const Operation operation = workload->row.operation;
  const int rank = workload->job.rank;
  if (operation == kPingPong && rank > 1) {
    return;
  }
  const bool is_root = operation == kBroadcast && rank == workload->root;
  const Buffer* result = is_root ? &workload->input : &workload->output;
  if (!buffer_matches(result, &workload->expected, workload->shift)) {
    fail(workload->row.name, "wrong result");
  }
}
