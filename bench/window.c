#include "bench/window.h"

#include <string.h>

// The counter comes first, in a cache line of its own.
enum { kTarget = 1, kDataOffsetBytes = 64 };

Window window_create(const Pattern* pattern, size_t count) {
  Window window = {.handle = MPI_WIN_NULL};
  char* base = NULL;
  const size_t size_bytes = kDataOffsetBytes + (count + kPeriod) * sizeof(float);
  // Some libraries pack the ranks' parts with no regard for alignment.
  const size_t whole_lines_bytes = (size_bytes + 63) / 64 * 64;
  MPI_Win_allocate((MPI_Aint)whole_lines_bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window.handle);
  window.data = (float*)(base + kDataOffsetBytes);
  MPI_Win_lock_all(0, window.handle);
  memset(base, 0, kDataOffsetBytes);
  pattern_write(pattern, 0, window.data, count + kPeriod);
  MPI_Win_sync(window.handle);
  MPI_Barrier(MPI_COMM_WORLD);
  return window;
}

void window_destroy(Window* window) {
  MPI_Win_unlock_all(window->handle);
  MPI_Win_free(&window->handle);
}

void window_put(Window* window, const Buffer* input) {
  const int count = (int)input->count;
  MPI_Put(input->data, count, MPI_FLOAT, kTarget, kDataOffsetBytes, count, MPI_FLOAT, window->handle);
  MPI_Win_flush(kTarget, window->handle);
}

void window_get(Window* window, Buffer* output, size_t shift) {
  const int count = (int)output->count;
  const MPI_Aint offset_bytes = (MPI_Aint)(kDataOffsetBytes + shift * sizeof(float));
  MPI_Get(output->data, count, MPI_FLOAT, kTarget, offset_bytes, count, MPI_FLOAT, window->handle);
  MPI_Win_flush(kTarget, window->handle);
}

void window_fetch_and_add(Window* window) {
  const int64_t one = 1;
  MPI_Fetch_and_op(&one, &window->fetched, MPI_INT64_T, kTarget, 0, MPI_SUM, window->handle);
  MPI_Win_flush(kTarget, window->handle);
  ++window->additions;
}

bool window_matches(const Window* window, Job job, const Pattern* pattern, size_t shift, size_t count) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(window->handle);
  return job.rank != kTarget || pattern_matches(pattern, shift, window->data, count);
}
