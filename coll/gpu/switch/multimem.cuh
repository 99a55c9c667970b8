#pragma once

// The instructions that take multicast addresses, from sm_90 on. They are weak: signals order them.

#include "coll/gpu/switch/arguments.h"
#include "coll/gpu/vector.cuh"

namespace weft::coll::gpu {

// An instruction's text has to be a literal.
#define WEFT_LOAD_REDUCED(form, constraint) \
  asm volatile("multimem.ld_reduce.global." form " %0, [%1];" : constraint(word) : "l"(from) : "memory")
#define WEFT_LOAD_REDUCED_VECTOR(form)                                          \
  asm volatile("multimem.ld_reduce.global." form " {%0, %1, %2, %3}, [%4];"     \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) \
               : "l"(from)                                                      \
               : "memory")

__device__ inline Vector load_reduced(const Vector* from, SwitchOperation operation) {
  std::uint32_t words[4];
  switch (operation) {
    case SwitchOperation::kSumFloat:
      WEFT_LOAD_REDUCED_VECTOR("add.v4.f32");
      break;
    case SwitchOperation::kSumHalf:
      WEFT_LOAD_REDUCED_VECTOR("add.acc::f32.v4.f16x2");
      break;
    case SwitchOperation::kMinHalf:
      WEFT_LOAD_REDUCED_VECTOR("min.v4.f16x2");
      break;
    case SwitchOperation::kMaxHalf:
      WEFT_LOAD_REDUCED_VECTOR("max.v4.f16x2");
      break;
    case SwitchOperation::kSumBfloat16:
      WEFT_LOAD_REDUCED_VECTOR("add.acc::f32.v4.bf16x2");
      break;
    case SwitchOperation::kMinBfloat16:
      WEFT_LOAD_REDUCED_VECTOR("min.v4.bf16x2");
      break;
    default:
      WEFT_LOAD_REDUCED_VECTOR("max.v4.bf16x2");
  }
  return {join(words[0], words[1]), join(words[2], words[3])};
}

__device__ inline std::uint64_t load_reduced(const std::uint64_t* from, SwitchOperation operation) {
  std::uint64_t word;
  switch (operation) {
    case SwitchOperation::kSumDouble:
      WEFT_LOAD_REDUCED("add.f64", "=l");
      break;
    case SwitchOperation::kSumUint64:
      WEFT_LOAD_REDUCED("add.u64", "=l");
      break;
    case SwitchOperation::kMinUint64:
      WEFT_LOAD_REDUCED("min.u64", "=l");
      break;
    case SwitchOperation::kMaxUint64:
      WEFT_LOAD_REDUCED("max.u64", "=l");
      break;
    case SwitchOperation::kMinInt64:
      WEFT_LOAD_REDUCED("min.s64", "=l");
      break;
    case SwitchOperation::kMaxInt64:
      WEFT_LOAD_REDUCED("max.s64", "=l");
      break;
    case SwitchOperation::kAnd:
      WEFT_LOAD_REDUCED("and.b64", "=l");
      break;
    case SwitchOperation::kOr:
      WEFT_LOAD_REDUCED("or.b64", "=l");
      break;
    default:
      WEFT_LOAD_REDUCED("xor.b64", "=l");
  }
  return word;
}

__device__ inline std::uint32_t load_reduced(const std::uint32_t* from, SwitchOperation operation) {
  std::uint32_t word;
  switch (operation) {
    case SwitchOperation::kSumUint32:
      WEFT_LOAD_REDUCED("add.u32", "=r");
      break;
    case SwitchOperation::kMinUint32:
      WEFT_LOAD_REDUCED("min.u32", "=r");
      break;
    case SwitchOperation::kMaxUint32:
      WEFT_LOAD_REDUCED("max.u32", "=r");
      break;
    case SwitchOperation::kMinInt32:
      WEFT_LOAD_REDUCED("min.s32", "=r");
      break;
    default:
      WEFT_LOAD_REDUCED("max.s32", "=r");
  }
  return word;
}

#undef WEFT_LOAD_REDUCED
#undef WEFT_LOAD_REDUCED_VECTOR

// Only floats come as vectors, and a store keeps their bits.
__device__ inline void store_to_all(Vector* to, Vector vector) {
  const auto low = [](std::uint64_t pair) { return static_cast<std::uint32_t>(pair); };
  const auto high = [](std::uint64_t pair) { return static_cast<std::uint32_t>(pair >> 32); };
  asm volatile("multimem.st.global.v4.f32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(to), "r"(low(vector.low)), "r"(high(vector.low)), "r"(low(vector.high)),
                 "r"(high(vector.high))
               : "memory");
}

__device__ inline void store_to_all(std::uint64_t* to, std::uint64_t word) {
  asm volatile("multimem.st.global.b64 [%0], %1;" : : "l"(to), "l"(word) : "memory");
}

__device__ inline void store_to_all(std::uint32_t* to, std::uint32_t word) {
  asm volatile("multimem.st.global.b32 [%0], %1;" : : "l"(to), "r"(word) : "memory");
}

// Release and acquire order two accesses through different addresses of the same bytes only if this lies on
// the way between them (PTX ISA, "Causality order").
__device__ inline void fence_aliases() {
  asm volatile("fence.proxy.alias;" : : : "memory");
}

}  // namespace weft::coll::gpu
