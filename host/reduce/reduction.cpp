#include "host/reduce/reduction.h"

#include <array>
#include <vector>

#include "host/reduce/kernels.h"

namespace weft {
namespace {

std::vector<ReduceVariant> find_variants() {
  std::vector<ReduceVariant> variants;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    variants.push_back({"AVX-512", find_avx512_kernel});
  }
  if (__builtin_cpu_supports("avx2")) {
    variants.push_back({"AVX2", find_avx2_kernel});
  }
#endif
  variants.push_back({"portable", find_portable_kernel});
  return variants;
}

}  // namespace

std::size_t size_of(ElementType type) {
  static constexpr auto kSizes = [] {
    std::array<std::size_t, kElementTypeCount> sizes{};
    for_each_element_type(
        [&]<class T>(ElementType each) { sizes[static_cast<std::size_t>(each)] = sizeof(T); });
    return sizes;
  }();
  return kSizes[static_cast<std::size_t>(type)];
}

std::string_view name_of(ElementType type) {
  static constexpr std::array<std::string_view, kElementTypeCount> kNames = {"int8",
                                                                             "uint8",
                                                                             "int16",
                                                                             "uint16",
                                                                             "int32",
                                                                             "uint32",
                                                                             "int64",
                                                                             "uint64",
                                                                             "float",
                                                                             "double",
                                                                             "long double",
                                                                             "complex float",
                                                                             "complex double",
                                                                             "complex long double",
                                                                             "bool",
                                                                             "int16 and index",
                                                                             "int32 and index",
                                                                             "int64 and index",
                                                                             "float and index",
                                                                             "double and index",
                                                                             "long double and index"};
  return kNames[static_cast<std::size_t>(type)];
}

std::string_view name_of(Operator op) {
  static constexpr std::array<std::string_view, kOperatorCount> kNames = {
      "sum",         "product",     "min",        "max",         "logical and",  "logical or",
      "logical xor", "bitwise and", "bitwise or", "bitwise xor", "min location", "max location"};
  return kNames[static_cast<std::size_t>(op)];
}

std::span<const ReduceVariant> reduce_variants() {
  // Never destroyed: programs call MPI_Finalize, and more, from their exit handlers.
  static const auto* const kVariants = new std::vector(find_variants());
  return *kVariants;
}

ReduceKernel reduce_kernel(Reduction reduction) {
  static const auto kFindFastest = reduce_variants().front().find;
  return kFindFastest(reduction);
}

}  // namespace weft
