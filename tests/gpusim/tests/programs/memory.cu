// Contexts, pools and copies, on two devices.

#include <algorithm>
#include <numeric>
#include <thread>
#include <vector>

#include "tests/gpusim/tests/programs/support.cuh"

namespace weft::gpusim::programs {
namespace {

void copy_without_a_context() {
  const CUdeviceptr words = address(device_words(2));
  const cudaStream_t stream = new_stream();
  std::thread([&] { print(cuMemcpyAsync(words, words + 4, 4, stream)); }).join();
}

void launch_in_another_devices_stream() {
  const cudaStream_t stream = new_stream();
  check(cudaSetDevice(1));
  set_word<<<1, 1, 0, stream>>>(device_words(), 1);
  print(cudaGetLastError());
}

void record_another_devices_event() {
  const cudaEvent_t event = new_event();
  check(cudaSetDevice(1));
  print(cudaEventRecord(event, new_stream()));
}

void use_a_second_context() {
  int* primary_word = device_words();
  CUcontext context = nullptr;
  check(cuCtxCreate(&context, nullptr, 0, 0));
  int* word = device_words();
  set_word<<<1, 1>>>(word, 4);
  expect(read(word) == 4);
  set_word<<<1, 1>>>(primary_word, 4);
  print(cudaDeviceSynchronize());
  check(cuCtxDestroy(context));
  expect(read(primary_word) == 0);
}

void copy_from_freed_memory() {
  int* word = device_words();
  check(cudaFree(word));
  print(cudaMemcpy(pinned_word(), word, sizeof(int), cudaMemcpyDefault));
}

void free_before_a_queued_copy() {
  const cudaStream_t copying = new_stream();
  const cudaStream_t freeing = new_stream();
  volatile int* flag = pinned_word();
  int* word = nullptr;
  check(cudaMallocAsync(&word, sizeof(int), copying));
  check(cuStreamWaitValue32(copying, address(flag), 1, 0));
  check(cudaMemcpyAsync(pinned_word(), word, sizeof(int), cudaMemcpyDefault, copying));
  check(cudaFreeAsync(word, freeing));
  check(cudaStreamSynchronize(freeing));
  *flag = 1;
  print(cudaStreamSynchronize(copying));
}

// Peer access does not extend to pools.
template <bool kIsGranted>
void write_to_a_peers_pool() {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, 1};
  properties.maxSize = 6;
  cudaMemPool_t pool = nullptr;
  int* word = nullptr;
  int* excess = nullptr;
  check(cudaMemPoolCreate(&pool, &properties));
  check(cudaDeviceEnablePeerAccess(1, 0));
  check(cudaMallocFromPoolAsync(&word, sizeof(int), pool, nullptr));
  expect(cudaMallocFromPoolAsync(&excess, sizeof(int), pool, nullptr) == cudaErrorMemoryAllocation);
  const cudaMemAccessDesc grant{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
  check(cudaMemPoolSetAccess(pool, &grant, kIsGranted ? 1 : 0));
  set_word<<<1, 1>>>(word, 1);
  print(cudaDeviceSynchronize());
}

void count_links() {
  check(cudaSetDevice(1));
  int* far = device_words(8);
  check(cudaSetDevice(0));
  int* near = device_words(8);
  check(cudaMemcpy(near, near + 4, 1, cudaMemcpyDefault));
  check(cudaMemcpyPeer(far, 1, near, 0, 2));
  check(cudaDeviceEnablePeerAccess(1, 0));
  check(cudaMemcpyPeer(far, 1, near, 0, 4));
  const Counters counters = *read_counters();
  expect(counters.bytes_within_device == 1 && counters.bytes_peer_through_host == 2);
  expect(counters.bytes_peer_to_peer == 4 && counters.bytes_device_to_device == 7 && counters.copies == 3);
}

// Copies the far corner of a cube of 4 bytes a side to the device, and one slice of that back.
void copy_boxes() {
  std::vector<char> cube(64);
  std::iota(cube.begin(), cube.end(), 0);
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {cube.data(), 4, 4, 4};
  copy.srcPos = {1, 2, 2};
  copy.extent = {3, 2, 2};
  check(cudaMalloc3D(&copy.dstPtr, copy.extent));
  check(cudaMemcpy3DAsync(&copy));
  std::fill(cube.begin(), cube.end(), 0);
  const std::size_t pitch = copy.dstPtr.pitch;
  char* second_slice = static_cast<char*>(copy.dstPtr.ptr) + 2 * pitch;
  check(cudaMemset2D(second_slice, pitch, 9, 1, 2));
  std::vector<char> slice(8);
  check(cudaMemcpy2D(slice.data(), 4, second_slice, pitch, 3, 2, cudaMemcpyDefault));
  expect(slice == std::vector<char>{9, 58, 59, 0, 9, 62, 63, 0});
  expect(cudaMemcpy2D(cube.data(), 4, second_slice, pitch, 3, 3, cudaMemcpyDefault) == cudaErrorInvalidValue);
}

// Whether another stream misses what cudaMemcpy has just uploaded.
bool misses_an_upload(int* word, int value) {
  static const cudaStream_t stream = new_stream();
  int seen = 0;
  check(cudaMemcpy(word, &value, sizeof value, cudaMemcpyDefault));
  check(cudaMemcpyAsync(&seen, word, sizeof seen, cudaMemcpyDefault, stream));
  check(cudaDeviceSynchronize());
  return seen != value;
}

void overtake_an_upload() {
  int* word = device_words();
  int value = 1;
  while (!misses_an_upload(word, value)) {
    ++value;
  }
  const unsigned enable = 1;
  check(cuPointerSetAttribute(&enable, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address(word)));
  for (int round = 1; round <= 20; ++round) {
    expect(!misses_an_upload(word, value + round));
  }
}

}  // namespace

Programs memory_programs() {
  return {
      {"no-context", copy_without_a_context},
      {"wrong-stream", launch_in_another_devices_stream},
      {"wrong-event", record_another_devices_event},
      {"second-context", use_a_second_context},
      {"copy-after-free", copy_from_freed_memory},
      {"free-before-copy", free_before_a_queued_copy},
      {"closed-pool", write_to_a_peers_pool<false>},
      {"open-pool", write_to_a_peers_pool<true>},
      {"links", count_links},
      {"boxes", copy_boxes},
      {"early-upload", overtake_an_upload},
  };
}

}  // namespace weft::gpusim::programs
