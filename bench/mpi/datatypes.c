// Messages that are not contiguous at either end. A row's size is that of the data alone.

#include <limits.h>

#include "bench/mpi/messages.h"

enum { kColumn, kStrided, kIndexed };
enum {
  kGridWidth = 64,  // a column is one float of a row of so many
  kStridedBlock = 2,
  kStride = 8,
  kLongestIndexedBlock = 16,  // and the longest gap
};

typedef struct {
  MPI_Datatype type;
  int blocks;
  int* lengths;
  int* starts;
} Layout;

// Gives the number of floats that the blocks span.
static size_t place_blocks(const Workload* workload, Layout* layout) {
  unsigned long long random = 1;
  size_t start = 0;
  for (int left = workload->count; left > 0; ++layout->blocks) {
    int length = workload->variant == kColumn ? 1 : kStridedBlock;
    int gap = (workload->variant == kColumn ? kGridWidth : kStride) - length;
    if (workload->variant == kIndexed) {
      length = 1 + (int)(next_random(&random) % kLongestIndexedBlock);
      length = length < left ? length : left;
      gap = 1 + (int)(next_random(&random) % kLongestIndexedBlock);
    }
    if (start > INT_MAX) {
      fail(workload->row.name, "the data would span more than 8 GiB");
    }
    layout->lengths[layout->blocks] = length;
    layout->starts[layout->blocks] = (int)start;
    start += (size_t)(length + gap);
    left -= length;
  }
  return start;
}

static void create(Workload* workload) {
  const size_t count = (size_t)workload->count;
  Layout* layout = workload->state = allocate(1, sizeof(Layout));
  *layout = (Layout){.lengths = allocate(count, sizeof(int)), .starts = allocate(count, sizeof(int))};
  const size_t span = place_blocks(workload, layout);
  workload_create_buffers(workload, span, span);
  if (workload->variant == kColumn) {
    MPI_Type_vector(layout->blocks, 1, kGridWidth, MPI_FLOAT, &layout->type);
  } else if (workload->variant == kStrided) {
    MPI_Type_vector(layout->blocks, kStridedBlock, kStride, MPI_FLOAT, &layout->type);
  } else {
    MPI_Type_indexed(layout->blocks, layout->lengths, layout->starts, MPI_FLOAT, &layout->type);
  }
  MPI_Type_commit(&layout->type);
  workload->operations_per_run = workload->variant == kColumn ? 1 : 2;
  workload->is_timed_alone = workload->variant == kColumn;
}

static void destroy(Workload* workload) {
  Layout* layout = workload->state;
  MPI_Type_free(&layout->type);
  free(layout->lengths);
  free(layout->starts);
}

static void swap_columns(Workload* workload) {
  const Layout* layout = workload->state;
  const int other = 1 - workload->job.rank;
  if (other >= 0) {
    MPI_Sendrecv(workload->input.data, 1, layout->type, other, 0, workload->output.data, 1, layout->type,
                 other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void run_ping_pong(Workload* workload) {
  const Layout* layout = workload->state;
  ping_pong(workload, 1, layout->type);
}

static bool holds(const Workload* workload, const float* data, size_t start, size_t end, size_t shift) {
  return pattern_matches(&workload->expected, (start + shift) % kPeriod, data + start, end - start);
}

// The gaps must be as they were made.
static bool is_correct(const Workload* workload) {
  const Layout* layout = workload->state;
  const float* data = buffer_read(&workload->output);
  for (int block = 0; block < layout->blocks && workload->job.rank < 2; ++block) {
    const size_t start = (size_t)layout->starts[block];
    const size_t end = start + (size_t)layout->lengths[block];
    const size_t next =
        block + 1 < layout->blocks ? (size_t)layout->starts[block + 1] : workload->output.count;
    if (!holds(workload, data, start, end, workload->shift) || !holds(workload, data, end, next, 0)) {
      return false;
    }
  }
  return true;
}

const Operation kDatatypeOperations[] = {
    {"halo", kBytes, create, swap_columns, is_correct, destroy, kColumn, .needs_a_pair = true},
    {"strided", kBytes, create, run_ping_pong, is_correct, destroy, kStrided, .needs_a_pair = true},
    {"indexed", kBytes, create, run_ping_pong, is_correct, destroy, kIndexed, .needs_a_pair = true},
    {NULL}};
