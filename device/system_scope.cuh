#pragma once

// Flags that another GPU, or the host, takes part in. There is no read-modify-write, which PCIe lacks.

#include <cstdint>

namespace weft::device {

__device__ inline void store_release(std::uint64_t* to, std::uint64_t value) {
  asm volatile("st.release.sys.u64 [%0], %1;" : : "l"(to), "l"(value) : "memory");
}

__device__ inline std::uint64_t load_acquire(const std::uint64_t* from) {
  std::uint64_t value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

}  // namespace weft::device
