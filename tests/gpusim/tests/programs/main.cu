// The programs of programs_test.py, many of them faulty on purpose. The first argument names one.

#include "tests/gpusim/tests/programs/support.cuh"

namespace weft::gpusim::programs {

__global__ void set_word(volatile int* word, int value) {
  *word = value;
}

__global__ void add_to_word(int* word, int value) {
  *word += value;
}

__global__ void wait_for_word(const volatile int* word) {
  while (*word == 0) {
  }
}

void load_kernels() {
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, set_word));
  check(cudaFuncGetAttributes(&attributes, add_to_word));
  check(cudaFuncGetAttributes(&attributes, wait_for_word));
}

}  // namespace weft::gpusim::programs

int main(int /*argc*/, char** argv) {
  using namespace weft::gpusim::programs;
  Programs all;
  for (const auto group : {graph_programs, hang_programs, memory_programs, multicast_programs, pair_programs,
                           per_thread_programs, rdma_programs}) {
    all.merge(group());
  }
  all.at(argv[1])();
}
