#include "bench/row.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "bench/collectives.h"

enum {
  kMessagesInFlight = 64,
  kGridWidth = 64,  // a halo is one column of a grid with this many floats in a row
};

static bool is_one_sided(Operation operation) {
  return operation == kPut || operation == kGet || operation == kFetchAdd;
}

// Only ranks 0 and 1 take part in it.
static bool is_pairwise(Operation operation) {
  return operation == kPingPong || operation == kRate || operation == kHalo || is_one_sided(operation);
}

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
  static const char* const kNames[] = {
      [kPingPong] = "pingpong:",
      [kRate] = "rate:",
      [kHalo] = "halo:",
      [kCopy] = "copy:",
      [kBarrier] = "barrier",
      [kBroadcast] = "broadcast:",
      [kAllreduce] = "allreduce:",
      [kReduce] = "reduce:",
      [kReduceScatter] = "reduce_scatter:",
      [kScan] = "scan:",
      [kExscan] = "exscan:",
      [kGather] = "gather:",
      [kScatter] = "scatter:",
      [kAllgather] = "allgather:",
      [kAlltoall] = "alltoall:",
      [kAlltoallv] = "alltoallv:",
      [kPut] = "put:",
      [kGet] = "get:",
      [kFetchAdd] = "fetchadd",
  };

  for (size_t index = 0; index < sizeof kNames / sizeof kNames[0]; ++index) {
    const size_t length = strlen(kNames[index]);
    const bool has_size = kNames[index][length - 1] == ':';
    if (strncmp(text, kNames[index], length) == 0 && (has_size || text[length] == '\0')) {
      *row = (Row){.name = text, .operation = (Operation)index};
      if (is_pairwise(row->operation) && job.size < 2) {
        return "this row needs at least 2 ranks";
      }
      return has_size ? parse_size(text + length, &row->size_bytes) : NULL;
    }
  }
  return "unknown row; see --help";
}

int row_operations_per_run(Row row) {
  if (row.operation == kRate) {
    return kMessagesInFlight;
  }
  return row.operation == kPingPong ? 2 : 1;
}

static size_t floats_in_buffer(Row row) {
  const size_t count = row.size_bytes / sizeof(float);
  if (row.operation == kHalo) {
    return count * kGridWidth;
  }
  return row.operation == kRate ? count * kMessagesInFlight : count;
}

void workload_create(Workload* workload, Row row, Job job, Memory memory) {
  if (is_one_sided(row.operation) && memory != kHost) {
    fail(row.name, "this row needs --memory host");
  }
  if (is_other_collective(row.operation)) {
    collective_create(workload, row, job, memory);
    return;
  }
  const size_t count = floats_in_buffer(row);
  *workload = (Workload){.row = row, .job = job, .input = buffer_create(memory, count)};
  // Rank 0 alone copies, over the link that its messages to rank 1 take.
  const bool copies = row.operation == kCopy && job.rank == 0;
  workload->output = copies ? buffer_create_beside(1, memory, count) : buffer_create(memory, count);
  if (row.operation == kHalo) {
    MPI_Type_vector((int)(count / kGridWidth), 1, kGridWidth, MPI_FLOAT, &workload->column);
    MPI_Type_commit(&workload->column);
  }
  if (row.operation == kAllreduce) {
    pattern_sum(&workload->own, job.rank, job.rank);
    pattern_sum(&workload->expected, 0, job.size - 1);
  } else {
    // Every rank sends the same data, so a receiver need not know the sender.
    pattern_sum(&workload->own, 0, 0);
    workload->expected = workload->own;
  }
  buffer_write(&workload->output, &workload->own, workload->shift);
  if (is_one_sided(row.operation)) {
    workload->window = window_create(&workload->own, count);
  }
}

void workload_destroy(Workload* workload) {
  if (is_one_sided(workload->row.operation)) {
    window_destroy(&workload->window);
  }
  if (workload->row.operation == kHalo) {
    MPI_Type_free(&workload->column);
  }
  free(workload->blocks.counts);
  free(workload->blocks.displacements);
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

// Every message has its own part of the buffers, so the check sees their order too.
static void stream(int rank, const float* input, float* output, int count) {
  MPI_Request requests[kMessagesInFlight];
  MPI_Status* volatile ignore = MPI_STATUSES_IGNORE;  // GCC takes MPICH's constant for an array of no size
  if (rank == 0) {
    for (size_t index = 0; index < kMessagesInFlight; ++index) {
      MPI_Isend(input + index * count, count, MPI_FLOAT, 1, 0, MPI_COMM_WORLD, &requests[index]);
    }
    MPI_Waitall(kMessagesInFlight, requests, ignore);
    MPI_Recv(NULL, 0, MPI_FLOAT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (rank == 1) {
    for (size_t index = 0; index < kMessagesInFlight; ++index) {
      MPI_Irecv(output + index * count, count, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &requests[index]);
    }
    MPI_Waitall(kMessagesInFlight, requests, ignore);
    MPI_Send(NULL, 0, MPI_FLOAT, 0, 0, MPI_COMM_WORLD);
  }
}

static void swap_columns(int rank, const float* input, float* output, MPI_Datatype column) {
  if (rank < 2) {
    MPI_Sendrecv(input, 1, column, 1 - rank, 0, output, 1, column, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
}

void workload_run(Workload* workload) {
  float* input = workload->input.data;
  float* output = workload->output.data;
  const int count = (int)(workload->row.size_bytes / sizeof(float));
  const int rank = workload->job.rank;
  if ((is_one_sided(workload->row.operation) || workload->row.operation == kCopy) && rank != 0) {
    return;
  }
  switch (workload->row.operation) {
    case kPingPong:
      ping_pong(rank, input, output, count);
      break;
    case kRate:
      stream(rank, input, output, count);
      break;
    case kHalo:
      swap_columns(rank, input, output, workload->column);
      break;
    case kCopy:
      buffer_copy(&workload->output, &workload->input);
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
    case kPut:
      window_put(&workload->window, &workload->input);
      break;
    case kGet:
      window_get(&workload->window, &workload->output, workload->shift);
      break;
    case kFetchAdd:
      window_fetch_and_add(&workload->window);
      break;
    default:
      collective_run(workload);
  }
}

static bool holds_expected(const Workload* workload, const Buffer* buffer) {
  return buffer_matches(buffer, &workload->expected, workload->shift);
}

// The rest of the grid must be as it was made.
static bool holds_expected_column(const Workload* workload) {
  const float* grid = buffer_read(&workload->output);
  for (size_t index = 0; index < workload->output.count; ++index) {
    const size_t shift = index % kGridWidth == 0 ? workload->shift : 0;
    if (grid[index] != workload->expected.values[index % kPeriod + shift]) {
      return false;
    }
  }
  return true;
}

static bool is_correct(const Workload* workload) {
  const int rank = workload->job.rank;
  const Window* window = &workload->window;
  switch (workload->row.operation) {
    case kPingPong:
      return rank > 1 || holds_expected(workload, &workload->output);
    case kRate:
      return rank != 1 || holds_expected(workload, &workload->output);
    case kBroadcast:
      return holds_expected(workload, rank == workload->root ? &workload->input : &workload->output);
    case kPut:
      return window_matches(window, workload->job, &workload->expected, workload->shift,
                            workload->input.count);
    case kHalo:
      return rank > 1 || holds_expected_column(workload);
    case kCopy:
    case kGet:
      return rank != 0 || holds_expected(workload, &workload->output);
    case kFetchAdd:
      return rank != 0 || window->fetched == window->additions - 1;
    default:
      return is_other_collective(workload->row.operation) ? collective_is_correct(workload)
                                                          : holds_expected(workload, &workload->output);
  }
}

void workload_check(const Workload* workload) {
  if (!is_correct(workload)) {
    fail(workload->row.name, "wrong result");
  }
}
