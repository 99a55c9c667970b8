#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

// Kernels that use the toolkit's header libraries, whose inline PTX a compiler would not write.
namespace weft::gpusim::test {

inline constexpr int kGroupThreads = 128;

struct GroupTotals {
  int sum;
  int count_of_odd;
  int largest;
  // Each block adds 1 to these, and 2 to the second of the pair.
  std::uint32_t half_pair;
  std::uint16_t half;
  std::uint16_t bfloat;
};

// In each round, every thread takes the value that is a block and a thread further on.
__global__ void rotate_across_grid(int* ring, int rounds);
__global__ void use_groups(const int* values, GroupTotals* totals);

}  // namespace weft::gpusim::test
