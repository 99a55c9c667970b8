// Built with --default-stream per-thread. It calls no inline function that the other files also have and that
// uses a stream, since the linker would keep only one of the two forms.

#include <thread>

#include "tests/gpusim/tests/programs/support.cuh"

namespace weft::gpusim::programs {
namespace {

__managed__ int total = 40;
__managed__ volatile int flag;

__global__ void add_when_set() {
  while (flag == 0) {
  }
  ++total;
}

__global__ void set() {
  flag = 1;
}

// In the legacy stream the second kernel would wait for the first.
void release_from_another_thread() {
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, set));
  add_when_set<<<1, 1>>>();
  std::thread([] { set<<<1, 1>>>(); }).join();
  int result = 0;
  check(cudaMemcpy2D(&result, sizeof result, &total, sizeof total, sizeof total, 1, cudaMemcpyDefault));
  expect(result == 41);
}

void share_a_managed_variable() {
  flag = 1;
  for (const int device : {0, 1}) {
    check(cudaSetDevice(device));
    check(cudaMemPrefetchAsync(&total, sizeof total, {cudaMemLocationTypeDevice, device}, 0));
    add_when_set<<<1, 1>>>();
    check(cudaStreamSynchronize(nullptr));
  }
  expect(total == 42);
}

}  // namespace

Programs per_thread_programs() {
  return {{"per-thread-streams", release_from_another_thread},
          {"managed-variable", share_a_managed_variable}};
}

}  // namespace weft::gpusim::programs
