// Buffers of floats in host or GPU memory.
#pragma once

#include "bench/pattern.h"

typedef enum { kHost, kDevice } Memory;

typedef struct {
  Memory memory;
  size_t count;
  float* data;  // what MPI is given
  float* host;  // the same as `data`, or its copy on the host
} Buffer;

// Puts this rank on GPU `rank` modulo the number of GPUs, and returns that GPU's name.
const char* select_device(int rank);

Buffer buffer_create(Memory memory, size_t count);
void buffer_destroy(Buffer* buffer);
void buffer_write(Buffer* buffer, const Pattern* pattern, size_t shift);
bool buffer_matches(const Buffer* buffer, const Pattern* pattern, size_t shift);
