#pragma once

// These programs also run where there is no GoogleTest. A failure is an exception, which main() prints.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <stdexcept>

#include "host/base/status.h"

namespace weft::test {

template <class... Pieces>
void expect(bool holds, const Pieces&... complaint) {
  if (!holds) {
    throw std::runtime_error(concat(complaint...));
  }
}

inline void check(cudaError_t result, const char* call) {
  expect(result == cudaSuccess, call, ": ", cudaGetErrorString(result));
}

inline void check(CUresult result, const char* call) {
  expect(result == CUDA_SUCCESS, call, ": driver error ", static_cast<int>(result));
}

inline void check(const Status& status) {
  expect(status.ok(), status.message());
}

template <class T>
T checked(Result<T> result) {
  check(result.status());
  return std::move(*result);
}

}  // namespace weft::test
