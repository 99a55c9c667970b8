#pragma once

// What the host and the update kernel agree on. Both g++ and nvcc compile this.

#include <cstddef>
#include <cstdint>

#include "host/reduce/reduction.h"

namespace weft::device {

constexpr unsigned int kUpdateThreads = 256;
// More than an element has bytes, so that one launch always takes a whole element.
constexpr std::uint32_t kMostUpdateRuns = 64;

enum class UpdateKind : std::uint8_t { kReduce, kReplace, kRead, kCompareAndSwap };

// Runs of the target that are `stride` apart. They go on until the next entry's packed offset.
struct UpdateRuns {
  std::byte* first = nullptr;
  std::int64_t stride = 0;
  std::uint32_t run_bytes = 0;
  std::uint32_t packed_offset = 0;
};

// No two elements of one launch overlap, so each has a thread of its own.
struct UpdateArguments {
  UpdateKind kind = UpdateKind::kRead;
  Reduction reduction;
  std::uint32_t element_bytes = 0;
  // Of a value with an index. For other types, the first is `element_bytes`.
  std::uint32_t value_bytes = 0;
  std::uint32_t index_offset = 0;
  std::uint32_t size_bytes = 0;
  std::uint32_t run_count = 0;
  // Both are packed, and aligned to an element of 4 or 8 bytes. A swap's expected value follows its operand.
  const std::byte* operand = nullptr;
  std::byte* previous = nullptr;  // null if it is not wanted
  UpdateRuns runs[kMostUpdateRuns];
};

}  // namespace weft::device
