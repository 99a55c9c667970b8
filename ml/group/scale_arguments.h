#pragma once

// Both g++ and nvcc compile this.

#include <cstddef>
#include <cstdint>

#include "host/reduce/reduction.h"

namespace weft::ml {

constexpr unsigned int kScaleThreads = 256;

struct ScaleArguments {
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t count = 0;
  std::uint64_t factor = 0;             // in its first bytes
  const void* factor_on_gpu = nullptr;  // takes its place
  ElementType type = ElementType::kFloat;
  NarrowFloat narrow = NarrowFloat::kNone;
  bool factor_is_float = false;
};

}  // namespace weft::ml
