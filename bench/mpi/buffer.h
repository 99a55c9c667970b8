// Buffers of floats in host or GPU memory.
#pragma once

#include "bench/mpi/pattern.h"

typedef enum { kHost, kFromMpi, kDevice } Memory;  // malloc, MPI_Alloc_mem, cudaMalloc

typedef struct {
  Memory memory;
  size_t count;
  float* data;  // what MPI is given
  float* host;  // the same as `data`, or its copy on the host
} Buffer;

// Puts this rank on GPU `rank` modulo the number of GPUs, and returns that GPU's name.
const char* select_device(int rank);
// The same before MPI_Init, which is when Open MPI looks for a GPU. Errors are left to select_device().
void select_device_early(void);

Buffer buffer_create(Memory memory, size_t count);
void buffer_destroy(Buffer* buffer);
void buffer_write(Buffer* buffer, const Pattern* pattern, size_t shift);
// Brings `host` up to date, and returns it.
const float* buffer_read(const Buffer* buffer);
bool buffer_matches(const Buffer* buffer, const Pattern* pattern, size_t shift);

// The same as buffer_create(), but on the GPU that select_device() gives to `rank`.
Buffer buffer_create_beside(int rank, Memory memory, size_t count);
// With memcpy or cudaMemcpy. The data has landed when it returns.
void buffer_copy(Buffer* target, const Buffer* source);
