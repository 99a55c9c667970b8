// The kernel that updates a window. One stream runs all its launches, which makes them atomic against each
// other. An aligned element of 4 or 8 bytes is also atomic against the atomics of any other kernel.

#include "device/update_arithmetic.cuh"

namespace weft::device {
namespace {

struct Run {
  std::byte* first;
  std::uint32_t size_bytes;
};

// What is left of the run that holds a packed byte.
__device__ Run locate(const UpdateArguments& call, std::uint32_t offset) {
  std::uint32_t low = 0;
  for (std::uint32_t high = call.run_count; high - low > 1;) {
    const std::uint32_t middle = (low + high) / 2;
    if (call.runs[middle].packed_offset <= offset) {
      low = middle;
    } else {
      high = middle;
    }
  }
  const UpdateRuns& runs = call.runs[low];
  const std::uint32_t index = (offset - runs.packed_offset) / runs.run_bytes;
  const std::uint32_t within = (offset - runs.packed_offset) % runs.run_bytes;
  return {runs.first + index * runs.stride + within, runs.run_bytes - within};
}

// Calls `visit(index, byte)` for the bytes of the element at `offset`, which may lie in several runs.
template <class Visit>
__device__ void for_each_byte(const UpdateArguments& call, std::uint32_t offset, Visit visit) {
  Run run{nullptr, 0};
#pragma unroll 1
  for (std::uint32_t index = 0; index < call.element_bytes; ++index, ++run.first, --run.size_bytes) {
    if (run.size_bytes == 0) {
      run = locate(call, offset + index);
    }
    visit(index, *run.first);
  }
}

__device__ void set_byte(Element& element, std::uint32_t index, std::byte byte) {
  const std::uint64_t bits = static_cast<std::uint64_t>(byte) << (8 * (index % 8));
  element.low |= index < 8 ? bits : 0;
  element.high |= index < 8 ? 0 : bits;
}

__device__ std::byte byte_of(Element element, std::uint32_t index) {
  return static_cast<std::byte>((index < 8 ? element.low : element.high) >> (8 * (index % 8)));
}

template <class Word>
__device__ Word next_value(const UpdateArguments& call, Word seen, const Word* operand) {
  switch (call.kind) {
    case UpdateKind::kReduce:
      return static_cast<Word>(combine(call, {seen}, {operand[0]}).low);
    case UpdateKind::kReplace:
      return operand[0];
    case UpdateKind::kCompareAndSwap:
      return seen == operand[1] ? operand[0] : seen;
    default:
      return seen;
  }
}

// A loop for all operators: the GPU's own addition of floats flushes subnormal numbers, and the host's does
// not.
template <class Word>
__device__ void update_word(const UpdateArguments& call, std::uint32_t offset, std::byte* place) {
  auto* word = reinterpret_cast<Word*>(place);
  Word seen = *static_cast<volatile Word*>(word);
  while (true) {
    const Word wanted = next_value(call, seen, reinterpret_cast<const Word*>(call.operand + offset));
    const Word found = wanted == seen ? seen : atomicCAS_system(word, seen, wanted);
    if (found == seen) {
      break;
    }
    seen = found;
  }
  if (call.previous != nullptr) {
    *reinterpret_cast<Word*>(call.previous + offset) = seen;
  }
}

__device__ void update_bytes(const UpdateArguments& call, std::uint32_t offset) {
  const std::byte* operand = call.operand + offset;
  Element left;
  Element right;
  bool replaces = call.kind != UpdateKind::kRead;
  for_each_byte(call, offset, [&](std::uint32_t index, std::byte seen) {
    if (call.previous != nullptr) {
      call.previous[offset + index] = seen;
    }
    if (call.kind == UpdateKind::kReduce) {
      set_byte(left, index, seen);
      set_byte(right, index, operand[index]);
    } else if (call.kind == UpdateKind::kCompareAndSwap && seen != operand[call.element_bytes + index]) {
      replaces = false;
    }
  });
  if (call.kind == UpdateKind::kReduce) {
    const Element result = combine(call, left, right);
    for_each_byte(call, offset, [&](std::uint32_t index, std::byte& byte) { byte = byte_of(result, index); });
  } else if (replaces) {
    for_each_byte(call, offset, [&](std::uint32_t index, std::byte& byte) { byte = operand[index]; });
  }
}

__device__ void update_element(const UpdateArguments& call, std::uint32_t offset) {
  const Run run = locate(call, offset);
  const auto is_word = [&](std::uint32_t word_bytes) {
    return call.element_bytes == word_bytes && run.size_bytes >= word_bytes &&
           reinterpret_cast<std::uintptr_t>(run.first) % word_bytes == 0;
  };
  if (is_word(4)) {
    update_word<unsigned int>(call, offset, run.first);
  } else if (is_word(8)) {
    update_word<unsigned long long>(call, offset, run.first);
  } else {
    update_bytes(call, offset);
  }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kUpdateThreads)
    weft_update(const __grid_constant__ UpdateArguments call) {
  const std::uint32_t offset = (blockIdx.x * blockDim.x + threadIdx.x) * call.element_bytes;
  if (offset < call.size_bytes) {
    update_element(call, offset);
  }
}

}  // namespace weft::device
