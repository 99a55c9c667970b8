#include "host/reduce/reduction.h"

#include <array>

#include "host/kernels/kernels.h"
#include "host/reduce/elements.h"

namespace weft {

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

std::string_view name_of(NarrowFloat format) {
  static constexpr std::array<std::string_view, 5> kNames = {"", "fp16", "bf16", "fp8 e4m3", "fp8 e5m2"};
  return kNames[static_cast<std::size_t>(format)];
}

std::string_view name_of(Operator op) {
  static constexpr std::array<std::string_view, kOperatorCount> kNames = {
      "sum",         "product",     "min",        "max",         "logical and",  "logical or",
      "logical xor", "bitwise and", "bitwise or", "bitwise xor", "min location", "max location"};
  return kNames[static_cast<std::size_t>(op)];
}

bool is_defined(Reduction reduction) {
  return kernels().reduce(reduction) != nullptr;
}

}  // namespace weft
