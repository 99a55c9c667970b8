#include "host/kernels/kernels.h"

#include <array>

#include "host/kernels/variants.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace weft {
namespace {

bool is_zen_5_or_later() {
#if defined(__x86_64__)
  constexpr unsigned kFamilyOfZen5 = 0x1a;
  unsigned version = 0;
  unsigned unused = 0;
  __builtin_cpu_init();
  return __builtin_cpu_is("amd") && __get_cpuid(1, &version, &unused, &unused, &unused) != 0 &&
         (version >> 8 & 0xf) + (version >> 20 & 0xff) >= kFamilyOfZen5;
#else
  return false;
#endif
}

}  // namespace

bool string_copy_is_best() {
  static const bool is_best = is_zen_5_or_later();
  return is_best;
}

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
