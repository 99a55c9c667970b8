#include "host/kernels/kernels.h"

#include <array>

#include "host/kernels/variants.h"

namespace weft {

std::span<const CpuKernels* const> runnable_kernels() {
#if defined(__x86_64__)
  static constexpr std::array kAll = {&kAvx512Kernels, &kAvx2Kernels, &kPortableKernels};
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return kAll;
  }
  return std::span(kAll).last(__builtin_cpu_supports("avx2") ? 2 : 1);
#else
  static constexpr std::array kAll = {&kPortableKernels};
  return kAll;
#endif
}

}  // namespace weft
