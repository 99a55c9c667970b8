#include "device/system_scope.cuh"
#include "tests/device/stream_kernels.h"

namespace weft::test {
namespace {

__global__ void wait_for_gate(const std::uint64_t* gate) {
  while (device::load_acquire(gate) == 0) {
  }
}

__global__ void add_bytes(std::uint8_t* to, const std::uint8_t* from, std::size_t size_bytes) {
  for (std::size_t index = threadIdx.x; index < size_bytes; index += blockDim.x) {
    to[index] += from == nullptr ? 1 : from[index];
  }
}

__global__ void do_nothing() {}

}  // namespace

void load_stream_kernels() {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, wait_for_gate);
  cudaFuncGetAttributes(&attributes, add_bytes);
}

void wait_on_stream(const std::uint64_t* gate, cudaStream_t stream) {
  wait_for_gate<<<1, 1, 0, stream>>>(gate);
}

void add_on_stream(std::byte* to, const std::byte* from, std::size_t size_bytes, cudaStream_t stream) {
  add_bytes<<<1, 128, 0, stream>>>(reinterpret_cast<std::uint8_t*>(to),
                                   reinterpret_cast<const std::uint8_t*>(from), size_bytes);
}

void launch_a_new_kernel(cudaStream_t stream) {
  do_nothing<<<1, 1, 0, stream>>>();
}

}  // namespace weft::test
