// The rows of one-sided access. Rank 0 reaches into rank 1's window, under a passive-target lock.
#pragma once

#include <stdint.h>

#include "bench/buffer.h"
#include "bench/job.h"

typedef struct {
  MPI_Win handle;
  float* data;
  int64_t additions;  // how many this rank has made
  int64_t fetched;    // what the last one gave
} Window;

// Both are collective. The window holds `count` floats of the pattern from every shift on.
Window window_create(const Pattern* pattern, size_t count);
void window_destroy(Window* window);

// Each completes its operation with a flush.
void window_put(Window* window, const Buffer* input);
void window_get(Window* window, Buffer* output, size_t shift);
void window_fetch_and_add(Window* window);

// Collective. Whether rank 1 holds what was put last.
bool window_matches(const Window* window, Job job, const Pattern* pattern, size_t shift, size_t count);
