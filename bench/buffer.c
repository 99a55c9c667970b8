#include "bench/buffer.h"

#include "bench/job.h"

#ifdef WEFT_HAVE_CUDA
#include <cuda_runtime_api.h>

static void check_cuda(const char* call, cudaError_t result) {
  if (result != cudaSuccess) {
    fail(call, cudaGetErrorString(result));
  }
}

const char* select_device(int rank) {
  static struct cudaDeviceProp properties;
  int count = 0;
  check_cuda("--memory device needs a GPU", cudaGetDeviceCount(&count));
  check_cuda("cudaSetDevice", cudaSetDevice(rank % count));
  check_cuda("cudaGetDeviceProperties", cudaGetDeviceProperties(&properties, rank % count));
  return properties.name;
}

static float* device_allocate(size_t size_bytes) {
  void* data = NULL;
  check_cuda("cudaMalloc", cudaMalloc(&data, size_bytes));
  return data;
}

static void device_free(float* data) {
  check_cuda("cudaFree", cudaFree(data));
}

static void upload(const Buffer* buffer) {
  const size_t size_bytes = buffer->count * sizeof(float);
  check_cuda("cudaMemcpy", cudaMemcpy(buffer->data, buffer->host, size_bytes, cudaMemcpyHostToDevice));
  // A copy from pageable memory may return before it has landed.
  check_cuda("cudaDeviceSynchronize", cudaDeviceSynchronize());
}

static void download(const Buffer* buffer) {
  const size_t size_bytes = buffer->count * sizeof(float);
  check_cuda("cudaMemcpy", cudaMemcpy(buffer->host, buffer->data, size_bytes, cudaMemcpyDeviceToHost));
}
#else
const char* select_device(int rank) {
  (void)rank;
  fail("--memory device", "this program was built without CUDA");
}
#endif

Buffer buffer_create(Memory memory, size_t count) {
  const size_t size_bytes = (count > 0 ? count : 1) * sizeof(float);
  Buffer buffer = {.memory = memory, .count = count, .host = malloc(size_bytes)};
  if (buffer.host == NULL) {
    fail("malloc", "out of memory");
  }
  buffer.data = buffer.host;
#ifdef WEFT_HAVE_CUDA
  if (memory == kDevice) {
    buffer.data = device_allocate(size_bytes);
  }
#endif
  return buffer;
}

void buffer_destroy(Buffer* buffer) {
#ifdef WEFT_HAVE_CUDA
  if (buffer->memory == kDevice) {
    device_free(buffer->data);
  }
#endif
  free(buffer->host);
}

void buffer_write(Buffer* buffer, const Pattern* pattern, size_t shift) {
  pattern_write(pattern, shift, buffer->host, buffer->count);
#ifdef WEFT_HAVE_CUDA
  if (buffer->memory == kDevice) {
    upload(buffer);
  }
#endif
}

bool buffer_matches(const Buffer* buffer, const Pattern* pattern, size_t shift) {
#ifdef WEFT_HAVE_CUDA
  if (buffer->memory == kDevice) {
    download(buffer);
  }
#endif
  return pattern_matches(pattern, shift, buffer->host, buffer->count);
}
