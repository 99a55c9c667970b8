#include "ml/group/host_scaling.h"

#include <algorithm>

#include "host/base/bytes.h"
#include "host/kernels/kernels.h"

namespace weft::ml {
namespace {

constexpr std::size_t kStretch = 1024;

// By the vector loop for products, with an array of the factor.
template <class T>
void scale_plain(Memory to, Memory from, ElementType type, T factor) {
  std::array<T, kStretch> factors;
  factors.fill(factor);
  const ReduceKernel multiply = kernels().reduce({type, Operator::kProduct});
  for (std::size_t offset = 0; offset < from.size(); offset += sizeof(factors)) {
    multiply(&to[offset], &to[offset], &from[offset], bytes_of(factors).data(),
             std::min(sizeof(factors), from.size() - offset));
  }
}

void scale_narrow(Memory to, Memory from, NarrowFloat format, const Factor& factor) {
  auto wide_factor = read_as<float>(factor.value);
  if (!factor.is_float) {
    kernels().widen(format, &wide_factor, factor.value.data(), 1);
  }
  std::array<float, kStretch> wide{};
  for (std::size_t offset = 0; offset < from.size(); offset += kStretch * size_of(format)) {
    const std::size_t count = std::min(kStretch, (from.size() - offset) / size_of(format));
    kernels().widen(format, wide.data(), &from[offset], count);
    for (float& element : wide) {
      element *= wide_factor;
    }
    kernels().narrow(format, &to[offset], wide.data(), count);
  }
}

}  // namespace

Status scale_on_host(Memory to, Memory from, const Combination& elements, const Factor& factor) {
  const ElementType type = elements.reduction.type;
  if (elements.narrow != NarrowFloat::kNone) {
    scale_narrow(to, from, elements.narrow, factor);
  } else if (type == ElementType::kFloat) {
    scale_plain(to, from, type, read_as<float>(factor.value));
  } else if (type == ElementType::kDouble) {
    scale_plain(to, from, type, read_as<double>(factor.value));
  } else {
    return error(Code::kUnsupported, "host memory of ", name_of(type), " takes no factor");
  }
  return {};
}

}  // namespace weft::ml
