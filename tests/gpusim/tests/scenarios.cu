// Programs for command_test.cpp, most of them faulty on purpose. The first argument names one. A second
// argument asks for its corrected twin.

#include <cuda.h>

#include <cstdio>
#include <map>
#include <string>

#undef NDEBUG
#include <cassert>

namespace {

bool is_corrected = false;

__global__ void write_word(char* bytes, int offset) {
  *reinterpret_cast<int*>(bytes + offset) = 1;
}

__global__ void read_shared(int* result, int index) {
  __shared__ int words[4];
  words[threadIdx.x] = index;
  __syncthreads();
  *result = words[index];
}

__global__ void wait_at_barriers(unsigned count) {
  asm volatile("bar.sync %0;" ::"r"(threadIdx.x / 32 % count));
}

__global__ void print_and_assert(int value) {
  printf("%s %3d %.1f %llx%%\n", "values", value, 2.5, 1ULL << 40);
  assert(value == 0);
}

__global__ void use_unknown_instruction() {
  asm volatile("pmevent 7;");
}

__global__ void use_unknown_modifier(int* result) {
  asm volatile("prmt.b32.f4e %0, %0, %0, 1;" : "+r"(*result));
}

template <class T = char>
T* allocate(std::size_t size_bytes) {
  T* pointer = nullptr;
  cudaMalloc(&pointer, size_bytes);
  return pointer;
}

void use_after_free() {
  char* bytes = allocate(4);
  write_word<<<1, 1>>>(bytes, 0);
  if (!is_corrected) {
    cudaFree(bytes);
  }
  write_word<<<1, 1>>>(bytes, 0);
}

void write_to_peer() {
  char* bytes = allocate(4);
  cudaSetDevice(1);
  if (is_corrected) {
    cudaDeviceEnablePeerAccess(0, 0);
  }
  write_word<<<1, 1>>>(bytes, 0);
}

void write_to_pageable_memory() {
  static int word;
  if (is_corrected) {
    cudaHostRegister(&word, sizeof word, cudaHostRegisterMapped);
  }
  write_word<<<1, 1>>>(reinterpret_cast<char*>(&word), 0);
}

void query_before_init() {
  unsigned type = 0;
  const char* name = nullptr;
  cuGetErrorName(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 1), &name);
  std::puts(name);
}

void print_multiprocessors() {
  int count = 0;
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
  std::printf("%d\n", count);
}

void list_devices() {
  int count = 0;
  cudaGetDeviceCount(&count);
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, device);
    int reaches_first = 0;
    cudaDeviceCanAccessPeer(&reaches_first, device, 0);
    std::printf("%s, uuid %02x, peer %d\n", properties.name, properties.uuid.bytes[0], reaches_first);
  }
}

}  // namespace

int main(int argc, char** argv) {
  is_corrected = argc > 2;
  const std::map<std::string, void (*)()> scenarios = {
      {"last-word", [] { write_word<<<1, 1>>>(allocate(100), 96); }},
      {"past-the-end", [] { write_word<<<1, 1>>>(allocate(is_corrected ? 104 : 102), 100); }},
      {"misaligned", [] { write_word<<<1, 1>>>(allocate(100), is_corrected ? 4 : 2); }},
      {"past-shared-memory", [] { read_shared<<<1, 4>>>(allocate<int>(4), is_corrected ? 3 : 4); }},
      {"use-after-free", use_after_free},
      {"peer", write_to_peer},
      {"pageable", write_to_pageable_memory},
      {"deadlock", [] { wait_at_barriers<<<1, 64>>>(is_corrected ? 1 : 2); }},
      {"assert", [] { print_and_assert<<<1, 1>>>(is_corrected ? 0 : 7); }},
      {"cpu-read", [] { std::putchar(*allocate(1)); }},
      {"unknown-instruction", [] { use_unknown_instruction<<<1, 1>>>(); }},
      {"unknown-modifier", [] { use_unknown_modifier<<<1, 1>>>(allocate<int>(4)); }},
      {"unknown-driver-call", [] { cuArrayDestroy(nullptr); }},
      {"unknown-runtime-call", [] { cudaFreeArray(nullptr); }},
      {"before-init", query_before_init},
      {"list", list_devices},
      {"multiprocessors", print_multiprocessors},
  };
  scenarios.at(argv[1])();
  cudaDeviceSynchronize();
  std::puts(cudaGetErrorName(cudaGetLastError()));
}
