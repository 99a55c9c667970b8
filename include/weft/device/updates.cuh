// What an atomic or a signal does to memory that this GPU's atomics reach. The direct path knows the
// operation when it is compiled, and keeps one instruction of all this.

#pragma once

#include "weft/device/memory.cuh"

namespace weft::device::detail {

using abi::Atomic;
using abi::Number;

// Those that fetch also acquire. Through the queue a later call comes after them anyway, and a lock should
// work on both paths.
__device__ __forceinline__ u32 fetch_and_update(u32* word, Atomic atomic, u32 operand, u32 expected) {
  u32 old;
  switch (atomic) {
    case Atomic::kAdd:
      asm volatile("atom.acquire.sys.global.add.u32 %0, [%1], %2;"
                   : "=r"(old)
                   : "l"(in_global(word)), "r"(operand)
                   : "memory");
      return old;
    case Atomic::kAnd:
      asm volatile("atom.acquire.sys.global.and.b32 %0, [%1], %2;"
                   : "=r"(old)
                   : "l"(in_global(word)), "r"(operand)
                   : "memory");
      return old;
    case Atomic::kOr:
      asm volatile("atom.acquire.sys.global.or.b32 %0, [%1], %2;"
                   : "=r"(old)
                   : "l"(in_global(word)), "r"(operand)
                   : "memory");
      return old;
    case Atomic::kXor:
      asm volatile("atom.acquire.sys.global.xor.b32 %0, [%1], %2;"
                   : "=r"(old)
                   : "l"(in_global(word)), "r"(operand)
                   : "memory");
      return old;
    case Atomic::kSwap:
      asm volatile("atom.acquire.sys.global.exch.b32 %0, [%1], %2;"
                   : "=r"(old)
                   : "l"(in_global(word)), "r"(operand)
                   : "memory");
      return old;
    case Atomic::kCompareAndSwap:
      asm volatile("atom.acquire.sys.global.cas.b32 %0, [%1], %2, %3;"
                   : "=r"(old)
                   : "l"(in_global(word)), "r"(expected), "r"(operand)
                   : "memory");
      return old;
    default:
      return load_acquire(word);
  }
}

__device__ __forceinline__ u64 fetch_and_update(u64* word, Atomic atomic, u64 operand, u64 expected) {
  u64 old;
  switch (atomic) {
    case Atomic::kAdd:
      asm volatile("atom.acquire.sys.global.add.u64 %0, [%1], %2;"
                   : "=l"(old)
                   : "l"(in_global(word)), "l"(operand)
                   : "memory");
      return old;
    case Atomic::kAnd:
      asm volatile("atom.acquire.sys.global.and.b64 %0, [%1], %2;"
                   : "=l"(old)
                   : "l"(in_global(word)), "l"(operand)
                   : "memory");
      return old;
    case Atomic::kOr:
      asm volatile("atom.acquire.sys.global.or.b64 %0, [%1], %2;"
                   : "=l"(old)
                   : "l"(in_global(word)), "l"(operand)
                   : "memory");
      return old;
    case Atomic::kXor:
      asm volatile("atom.acquire.sys.global.xor.b64 %0, [%1], %2;"
                   : "=l"(old)
                   : "l"(in_global(word)), "l"(operand)
                   : "memory");
      return old;
    case Atomic::kSwap:
      asm volatile("atom.acquire.sys.global.exch.b64 %0, [%1], %2;"
                   : "=l"(old)
                   : "l"(in_global(word)), "l"(operand)
                   : "memory");
      return old;
    case Atomic::kCompareAndSwap:
      asm volatile("atom.acquire.sys.global.cas.b64 %0, [%1], %2, %3;"
                   : "=l"(old)
                   : "l"(in_global(word)), "l"(expected), "l"(operand)
                   : "memory");
      return old;
    default:
      return load_acquire(word);
  }
}

__device__ __forceinline__ u64 fetch_and_update(u8* address, Atomic atomic, Number number, u64 operand,
                                                u64 expected) {
  if (atomic == Atomic::kAdd && number == Number::kFloat) {
    float old;
    asm volatile("atom.acquire.sys.global.add.f32 %0, [%1], %2;"
                 : "=f"(old)
                 : "l"(in_global(address)), "f"(from_bits<float>(operand))
                 : "memory");
    return to_bits(old);
  }
  if (atomic == Atomic::kAdd && number == Number::kDouble) {
    double old;
    asm volatile("atom.acquire.sys.global.add.f64 %0, [%1], %2;"
                 : "=d"(old)
                 : "l"(in_global(address)), "d"(from_bits<double>(operand))
                 : "memory");
    return to_bits(old);
  }
  if (number == Number::kBits32 || number == Number::kFloat) {
    return fetch_and_update(reinterpret_cast<u32*>(address), atomic, static_cast<u32>(operand),
                            static_cast<u32>(expected));
  }
  return fetch_and_update(reinterpret_cast<u64*>(address), atomic, operand, expected);
}

__device__ __forceinline__ bool can_go_without_fetch(Atomic atomic) {
  return atomic != Atomic::kSwap && atomic != Atomic::kCompareAndSwap && atomic != Atomic::kLoad;
}

template <class Word>
__device__ __forceinline__ void update(Word* word, Atomic atomic, Word operand) {
  if (atomic == Atomic::kAdd) {
    atomicAdd_system(word, operand);
  } else if (atomic == Atomic::kAnd) {
    atomicAnd_system(word, operand);
  } else if (atomic == Atomic::kOr) {
    atomicOr_system(word, operand);
  } else {
    atomicXor_system(word, operand);
  }
}

// The thread does not wait for it.
__device__ __forceinline__ void update(u8* address, Atomic atomic, Number number, u64 operand) {
  address = known_global(address);
  if (number == Number::kBits32) {
    update(reinterpret_cast<u32*>(address), atomic, static_cast<u32>(operand));
  } else if (number == Number::kBits64) {
    update(reinterpret_cast<u64*>(address), atomic, operand);
  } else if (number == Number::kFloat) {
    atomicAdd_system(reinterpret_cast<float*>(address), from_bits<float>(operand));
  } else {
    atomicAdd_system(reinterpret_cast<double*>(address), from_bits<double>(operand));
  }
}

// The caller has made a fence.
__device__ __forceinline__ void update_signal(u64* signal, abi::Change change, u64 value) {
  if (change == abi::Change::kSet) {
    store_relaxed(signal, value);
  } else {
    asm volatile("red.relaxed.sys.global.add.u64 [%0], %1;"
                 :
                 : "l"(in_global(signal)), "l"(value)
                 : "memory");
  }
}

}  // namespace weft::device::detail
