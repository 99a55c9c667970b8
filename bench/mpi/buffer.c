#include "bench/mpi/buffer.h"

#include <string.h>

#include "bench/mpi/job.h"

#ifdef WEFT_HAVE_CUDA
#include <cuda_runtime_api.h>

static void check_cuda(const char* call, cudaError_t result) {
  if (result != cudaSuccess) {
    fail(call, cudaGetErrorString(result));
  }
}

static int device_of(int rank) {
  int count = 0;
  check_cuda("--memory device needs a GPU", cudaGetDeviceCount(&count));
  return rank % count;
}

const char* select_device(int rank) {
  static struct cudaDeviceProp properties;
  check_cuda("cudaSetDevice", cudaSetDevice(device_of(rank)));
  check_cuda("cudaGetDeviceProperties", cudaGetDeviceProperties(&properties, device_of(rank)));
  return properties.name;
}

void select_device_early(void) {
  const char* rank = getenv("OMPI_COMM_WORLD_RANK");
  rank = rank != NULL ? rank : getenv("PMI_RANK");
  int count = 0;
  if (rank != NULL && cudaGetDeviceCount(&count) == cudaSuccess) {
    cudaSetDevice(atoi(rank) % count);
    cudaFree(NULL);  // makes the context
  }
}

static Buffer create_on_device(int device, size_t count) {
  int own = 0;
  int reaches = 0;
  check_cuda("cudaGetDevice", cudaGetDevice(&own));
  check_cuda("cudaSetDevice", cudaSetDevice(device));
  const Buffer buffer = buffer_create(kDevice, count);
  check_cuda("cudaSetDevice", cudaSetDevice(own));
  if (device != own) {
    check_cuda("cudaDeviceCanAccessPeer", cudaDeviceCanAccessPeer(&reaches, own, device));
  }
  // Otherwise a copy between the two goes through the host, and is too easy to match.
  const cudaError_t enabled = reaches ? cudaDeviceEnablePeerAccess(device, 0) : cudaSuccess;
  if (enabled != cudaErrorPeerAccessAlreadyEnabled) {
    check_cuda("cudaDeviceEnablePeerAccess", enabled);
  }
  return buffer;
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

void select_device_early(void) {}
#endif

Buffer buffer_create(Memory memory, size_t count) {
  const size_t size_bytes = (count > 0 ? count : 1) * sizeof(float);
  Buffer buffer = {.memory = memory, .count = count};
  if (memory == kFromMpi) {
    MPI_Alloc_mem((MPI_Aint)size_bytes, MPI_INFO_NULL, &buffer.host);
  } else {
    buffer.host = malloc(size_bytes);
  }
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
  if (buffer->memory == kFromMpi) {
    MPI_Free_mem(buffer->host);
  } else {
    free(buffer->host);
  }
}

void buffer_write(Buffer* buffer, const Pattern* pattern, size_t shift) {
  pattern_write(pattern, shift, buffer->host, buffer->count);
#ifdef WEFT_HAVE_CUDA
  if (buffer->memory == kDevice) {
    upload(buffer);
  }
#endif
}

const float* buffer_read(const Buffer* buffer) {
#ifdef WEFT_HAVE_CUDA
  if (buffer->memory == kDevice) {
    download(buffer);
  }
#endif
  return buffer->host;
}

bool buffer_matches(const Buffer* buffer, const Pattern* pattern, size_t shift) {
  return pattern_matches(pattern, shift, buffer_read(buffer), buffer->count);
}

Buffer buffer_create_beside(int rank, Memory memory, size_t count) {
#ifdef WEFT_HAVE_CUDA
  if (memory == kDevice) {
    return create_on_device(device_of(rank), count);
  }
#endif
  (void)rank;
  return buffer_create(memory, count);
}

void buffer_copy(Buffer* target, const Buffer* source) {
  const size_t size_bytes = source->count * sizeof(float);
#ifdef WEFT_HAVE_CUDA
  if (source->memory == kDevice) {
    check_cuda("cudaMemcpy", cudaMemcpy(target->data, source->data, size_bytes, cudaMemcpyDeviceToDevice));
    check_cuda("cudaStreamSynchronize", cudaStreamSynchronize(NULL));
    return;
  }
#endif
  memcpy(target->data, source->data, size_bytes);
}
