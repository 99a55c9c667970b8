// Rank 0 reaches into rank 1's window under a passive-target lock, and flushes each access.

#include <stdint.h>
#include <string.h>

#include "bench/mpi/row.h"

enum { kAllocated, kPrivate };  // MPI_Win_allocate, or MPI_Win_create over memory like the buffers'
// A counter comes first, in a cache line of its own.
enum { kTarget = 1, kDataOffsetBytes = 64 };

typedef struct {
  MPI_Win handle;
  Buffer memory;  // of a private window
  float* data;
  int64_t counted;  // how often this rank has raised the counter
  int64_t fetched;  // what it found there last
} Window;

// The window holds the pattern, so that a get finds it from every shift on.
static void create(Workload* workload) {
  const size_t count = (size_t)workload->count;
  workload_create_buffers(workload, count, count);
  Window* window = workload->state = allocate(1, sizeof(Window));
  // Some libraries pack the ranks' parts with no regard for alignment.
  const size_t size_bytes = (kDataOffsetBytes + (count + kPeriod) * sizeof(float) + 63) / 64 * 64;
  char* base = NULL;
  if (workload->variant == kPrivate) {
    window->memory = buffer_create(workload->memory, size_bytes / sizeof(float));
    base = (char*)window->memory.data;
    MPI_Win_create(base, (MPI_Aint)size_bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window->handle);
  } else {
    MPI_Win_allocate((MPI_Aint)size_bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window->handle);
  }
  window->data = (float*)(base + kDataOffsetBytes);
  MPI_Win_lock_all(0, window->handle);
  memset(base, 0, kDataOffsetBytes);
  pattern_write(&workload->own, 0, window->data, count + kPeriod);
  MPI_Win_sync(window->handle);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void destroy(Workload* workload) {
  Window* window = workload->state;
  MPI_Win_unlock_all(window->handle);
  MPI_Win_free(&window->handle);
  buffer_destroy(&window->memory);
}

static const Window* synchronised(const Workload* workload) {
  const Window* window = workload->state;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(window->handle);
  return window;
}

static void put(Workload* workload) {
  const Window* window = workload->state;
  if (workload->job.rank == 0) {
    MPI_Put(workload->input.data, workload->count, MPI_FLOAT, kTarget, kDataOffsetBytes, workload->count,
            MPI_FLOAT, window->handle);
    MPI_Win_flush(kTarget, window->handle);
  }
}

static bool put_is_correct(const Workload* workload) {
  const float* data = synchronised(workload)->data;
  return workload->job.rank != kTarget ||
         pattern_matches(&workload->expected, workload->shift, data, workload->input.count);
}

static void get(Workload* workload) {
  const Window* window = workload->state;
  const MPI_Aint offset_bytes = (MPI_Aint)(kDataOffsetBytes + workload->shift * sizeof(float));
  if (workload->job.rank == 0) {
    MPI_Get(workload->output.data, workload->count, MPI_FLOAT, kTarget, offset_bytes, workload->count,
            MPI_FLOAT, window->handle);
    MPI_Win_flush(kTarget, window->handle);
  }
}

static bool get_is_correct(const Workload* workload) {
  return workload->job.rank != 0 || output_is_expected(workload);
}

static void create_for_sums(Workload* workload) {
  create(workload);
  workload->is_timed_alone = true;  // so that each sum is checked
}

static void accumulate(Workload* workload) {
  const Window* window = workload->state;
  if (workload->job.rank == 0) {
    MPI_Accumulate(workload->input.data, workload->count, MPI_FLOAT, kTarget, kDataOffsetBytes,
                   workload->count, MPI_FLOAT, MPI_SUM, window->handle);
    MPI_Win_flush(kTarget, window->handle);
  }
}

// The target also puts its pattern back, for the next sum.
static bool sum_is_correct(const Workload* workload) {
  const Window* window = synchronised(workload);
  if (workload->job.rank != kTarget) {
    return true;
  }
  Pattern sum;
  for (size_t index = 0; index < kPeriod; ++index) {
    sum.values[index] = workload->own.values[index] + workload->own.values[index + workload->shift];
  }
  const bool is_correct = pattern_matches(&sum, 0, window->data, workload->input.count);
  pattern_write(&workload->own, 0, window->data, workload->input.count);
  MPI_Win_sync(window->handle);
  return is_correct;
}

static void fetch_and_add(Workload* workload) {
  Window* window = workload->state;
  const int64_t one = 1;
  if (workload->job.rank == 0) {
    MPI_Fetch_and_op(&one, &window->fetched, MPI_INT64_T, kTarget, 0, MPI_SUM, window->handle);
    MPI_Win_flush(kTarget, window->handle);
    ++window->counted;
  }
}

static void compare_and_swap(Workload* workload) {
  Window* window = workload->state;
  const int64_t next = window->counted + 1;
  if (workload->job.rank == 0) {
    MPI_Compare_and_swap(&next, &window->counted, &window->fetched, MPI_INT64_T, kTarget, 0, window->handle);
    MPI_Win_flush(kTarget, window->handle);
    window->counted = next;
  }
}

static bool count_is_correct(const Workload* workload) {
  const Window* window = workload->state;
  return workload->job.rank != 0 || window->fetched == window->counted - 1;
}

#define ON_HOST_PAIR .needs_a_pair = true, .needs_host_memory = true

const Operation kWindowOperations[] = {
    {"put", kBytes, create, put, put_is_correct, destroy, kAllocated, ON_HOST_PAIR},
    {"get", kBytes, create, get, get_is_correct, destroy, kAllocated, ON_HOST_PAIR},
    {"accumulate", kBytes, create_for_sums, accumulate, sum_is_correct, destroy, kAllocated, ON_HOST_PAIR},
    {"fetchadd", kNoParameter, create, fetch_and_add, count_is_correct, destroy, kAllocated, ON_HOST_PAIR},
    {"swap", kNoParameter, create, compare_and_swap, count_is_correct, destroy, kAllocated, ON_HOST_PAIR},
    {"private_put", kBytes, create, put, put_is_correct, destroy, kPrivate, ON_HOST_PAIR},
    {"private_get", kBytes, create, get, get_is_correct, destroy, kPrivate, ON_HOST_PAIR},
    {"private_fetchadd", kNoParameter, create, fetch_and_add, count_is_correct, destroy, kPrivate,
     ON_HOST_PAIR},
    {NULL}};
