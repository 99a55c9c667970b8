#pragma once

#include <cstring>

#include "tests/gpusim/conformance/operations.h"

namespace weft::gpusim::test {

using Bits = std::uint64_t;

template <class T>
__host__ __device__ T as(Bits bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

template <class T>
__host__ __device__ Bits bits_of(T value) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

// Folds results into one, so that a kernel can try several instructions.
template <class... Values>
__host__ __device__ Bits digest(Values... values) {
  Bits total = 0;
  ((total = total * 0x9e3779b97f4a7c15 + bits_of(values)), ...);
  return total;
}

template <auto kFunction>
__global__ void apply(const Operands* operands, Bits* results, int count) {
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x) {
    results[index] = kFunction(operands[index]);
  }
}

template <auto kFunction>
void launch_apply(const Operands* operands, Bits* results, int count) {
  apply<kFunction><<<3, 80>>>(operands, results, count);
}

template <auto kFunction, auto kReference = kFunction>
Operation operation(const char* name) {
  return {name, launch_apply<kFunction>, kReference};
}

}  // namespace weft::gpusim::test
