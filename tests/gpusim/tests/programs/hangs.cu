// Deadlocks, and waits that only look like them.

#include <chrono>
#include <thread>

#include "tests/gpusim/tests/programs/support.cuh"

namespace weft::gpusim::programs {
namespace {

// The default card holds 8 blocks of this size.
constexpr int kLargeBlock = 1024;
constexpr int kResidentBlocks = 8;

__global__ void meet_all_blocks(int* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (*static_cast<volatile int*>(arrived) < gridDim.x) {
    }
  }
}

__global__ void arrive_and_wait(int* arrived, const volatile int* flag) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (*flag == 0) {
    }
  }
}

__global__ void give_up_after_tries(const volatile int* flag, int tries) {
  for (int count = 0; count < tries && *flag == 0; ++count) {
    asm volatile("");
  }
}

// Starts a kernel that waits for the word that it returns.
int* hold_up(cudaStream_t stream) {
  int* flag = pinned_word();
  wait_for_word<<<1, 1, 0, stream>>>(flag);
  return flag;
}

void release_by_kernel(int* flag) {
  set_word<<<1, 1, 0, new_stream()>>>(flag, 1);
  check(cudaDeviceSynchronize());
}

void release_by_loaded_kernel() {
  load_kernels();
  release_by_kernel(hold_up(new_stream()));
}

void load_while_another_thread_calls() {
  const cudaStream_t stream = new_stream();
  int* flag = hold_up(stream);
  std::thread([stream] {
    while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) {
    }
  }).detach();
  release_by_kernel(flag);
}

void free_before_releasing() {
  int* words = device_words();
  int* flag = hold_up(new_stream());
  cudaFree(words);
  *flag = 1;
}

void release_behind_blocked_work() {
  load_kernels();
  int* word = device_words();
  const cudaStream_t stream = new_stream();
  int* flag = hold_up(stream);
  set_word<<<1, 1, 0, stream>>>(word, 1);
  release_by_kernel(flag);
}

template <int kWritten>
void wait_for_a_value() {
  const CUdeviceptr word = address(device_words());
  check(cuStreamWaitValue32(new_stream(), word, 2, CU_STREAM_WAIT_VALUE_GEQ));
  check(cuStreamWriteValue32(new_stream(), word, kWritten, 0));
  check(cudaDeviceSynchronize());
}

template <int kBlocks>
void meet_in_one_grid() {
  meet_all_blocks<<<kBlocks, kLargeBlock>>>(device_words());
  check(cudaDeviceSynchronize());
}

void launch_cooperatively() {
  for (const int blocks : {kResidentBlocks, kResidentBlocks + 1}) {
    cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    const cudaLaunchConfig_t config{dim3(blocks), dim3(kLargeBlock), 0, nullptr, &cooperative, 1};
    print(cudaLaunchKernelEx(&config, meet_all_blocks, device_words()));
    check(cudaDeviceSynchronize());
  }
}

template <int kBlocks>
void release_beside_a_large_kernel() {
  load_kernels();
  int* arrived = device_words();
  int* flag = pinned_word();
  arrive_and_wait<<<kBlocks, kLargeBlock, 0, new_stream()>>>(arrived, flag);
  while (read(arrived) < kBlocks) {
  }
  release_by_kernel(flag);
}

void poll_for_ever() {
  const cudaStream_t stream = new_stream();
  hold_up(stream);
  while (cudaStreamQuery(stream) == cudaErrorNotReady) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void release_from_a_slow_thread() {
  volatile int* flag = hold_up(nullptr);
  std::thread([flag] {
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
    *flag = 1;
  }).detach();
  check(cudaDeviceSynchronize());
}

void spin_for_a_while() {
  give_up_after_tries<<<1, 1>>>(device_words(), 6000);
  check(cudaDeviceSynchronize());
}

void call_from_a_host_function() {
  check(cudaLaunchHostFunc(
      nullptr, [](void*) { print(cuCtxSynchronize()); }, nullptr));
  check(cudaDeviceSynchronize());
}

void print_delays() {
  int* word = device_words();
  for (int round = 0; round < 200; ++round) {
    add_to_word<<<1, 1>>>(word, 1);
  }
  expect(read(word) == 200);
  std::printf("%lu\n", read_counters()->delay_microseconds);
}

}  // namespace

Programs hang_programs() {
  return {
      {"first-launch", [] { release_by_kernel(hold_up(new_stream())); }},
      {"later-launch", release_by_loaded_kernel},
      {"call-during-load", load_while_another_thread_calls},
      {"free", free_before_releasing},
      {"behind-blocked-work", release_behind_blocked_work},
      {"value-written", wait_for_a_value<3>},
      {"value-too-low", wait_for_a_value<1>},
      {"resident-grid", meet_in_one_grid<kResidentBlocks>},
      {"oversized-grid", meet_in_one_grid<kResidentBlocks + 1>},
      {"cooperative", launch_cooperatively},
      {"card-with-room", release_beside_a_large_kernel<kResidentBlocks - 1>},
      {"full-card", release_beside_a_large_kernel<kResidentBlocks>},
      {"poll-for-ever", poll_for_ever},
      {"slow-thread", release_from_a_slow_thread},
      {"bounded-spin", spin_for_a_while},
      {"call-in-host-function", call_from_a_host_function},
      {"delays", print_delays},
  };
}

}  // namespace weft::gpusim::programs
