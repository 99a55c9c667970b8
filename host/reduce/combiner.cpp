#include "host/reduce/combiner.h"

#include <algorithm>
#include <array>

#include "host/reduce/elements.h"

namespace weft {
namespace {

template <class T>
T quotient(T sum, int divisor) {
  if constexpr (kIsComplex<T>) {
    return {quotient(sum.real, divisor), quotient(sum.imaginary, divisor)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return sum / static_cast<T>(divisor);
  } else {
    using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    return static_cast<T>(static_cast<Wide>(sum) / static_cast<Wide>(divisor));
  }
}

// In blocks of a fixed size, which the compiler turns into vectors.
template <class T, std::size_t kCount>
std::size_t divide_blocks(std::byte* sums, std::size_t size_bytes, int divisor) {
  std::size_t offset = 0;
  for (; offset + kCount * sizeof(T) <= size_bytes; offset += kCount * sizeof(T)) {
    auto block = read_as<std::array<T, kCount>>({sums + offset, kCount * sizeof(T)});
    for (T& sum : block) {
      sum = quotient(sum, divisor);
    }
    std::memcpy(sums + offset, &block, sizeof(block));
  }
  return offset;
}

void divide(ElementType type, std::byte* sums, std::size_t size_bytes, int divisor) {
  const std::size_t done_bytes =
      type == ElementType::kFloat ? divide_blocks<float, 4>(sums, size_bytes, divisor) : 0;
  for_each_element_type([&]<class T>(ElementType each) {
    if constexpr (!kIsIndexed<T> && !std::is_same_v<T, bool>) {
      divide_blocks<T, 1>(sums + done_bytes, each == type ? size_bytes - done_bytes : 0, divisor);
    }
  });
}

void copy_unless_same(std::byte* to, const std::byte* from, std::size_t size_bytes) {
  if (to != from) {
    copy_shared(to, from, size_bytes);
  }
}

}  // namespace

std::string_view Combination::type_name() const {
  return narrow == NarrowFloat::kNone ? name_of(reduction.type) : name_of(narrow);
}

std::string_view Combination::operator_name() const {
  return averages ? "average" : name_of(reduction.op);
}

bool is_defined(const Combination& combination) {
  return combination.user != nullptr || is_defined(combination.reduction);
}

Status Combiner::combine(std::byte* result, const std::byte* left, const std::byte* right,
                         std::size_t size_bytes) {
  if (combination_.user != nullptr) {
    return apply_users(result, left, right, size_bytes);
  }
  if (combination_.narrow == NarrowFloat::kNone) {
    kernel_(result, result, left, right, size_bytes);
  } else {
    fold_narrow(
        result, result, 2, [&](int index) { return index == 0 ? left : right; }, size_bytes, false);
  }
  return {};
}

void Combiner::finish(std::byte* result, std::size_t size_bytes) const {
  if (combination_.averages) {
    fold_slowly(
        result, result, 1, [&](int /*index*/) { return result; }, size_bytes, true);
  }
}

void Combiner::fold_slowly(std::byte* result, std::byte* mirror, int count, Operands operand,
                           std::size_t size_bytes, bool finishes) const {
  if (combination_.narrow != NarrowFloat::kNone) {
    fold_narrow(result, mirror, count, operand, size_bytes, finishes);
    return;
  }
  if (count == 1) {
    copy_unless_same(result, operand(0), size_bytes);
  }
  for (int index = 1; index < count; ++index) {
    kernel_(result, result, index == 1 ? operand(0) : result, operand(index), size_bytes);
  }
  if (finishes && combination_.averages) {
    divide(combination_.reduction.type, result, size_bytes, inputs_);
  }
  copy_unless_same(mirror, result, size_bytes);
}

// The common case has a loop of its own. Gives the bytes that it has done.
std::size_t Combiner::sum_narrow(std::byte* result, std::byte* mirror, int count, Operands operand,
                                 std::size_t size_bytes, bool finishes) const {
  std::array<const std::byte*, 64> operands;
  if (size_of(combination_.narrow) != 2 || combination_.reduction.op != Operator::kSum ||
      std::cmp_greater(count, operands.size())) {
    return 0;
  }
  for (int index = 0; index < count; ++index) {
    operands[index] = operand(index);
  }
  const int divisor = finishes && combination_.averages ? inputs_ : 1;
  return kernels().sum_narrow(
      {combination_.narrow, result, mirror, operands.data(), count, divisor, size_bytes});
}

// A stretch at a time, which is rounded only once.
void Combiner::fold_narrow(std::byte* result, std::byte* mirror, int count, Operands operand,
                           std::size_t size_bytes, bool finishes) const {
  constexpr std::size_t kStretch = 1024;

  const NarrowFloat format = combination_.narrow;
  const std::size_t element_bytes = size_of(format);
  std::array<float, kStretch> sums;
  std::array<float, kStretch> terms;
  auto* const sum_bytes = reinterpret_cast<std::byte*>(sums.data());
  const std::size_t done_bytes = sum_narrow(result, mirror, count, operand, size_bytes, finishes);
  for (std::size_t offset = done_bytes; offset < size_bytes; offset += kStretch * element_bytes) {
    const std::size_t length = std::min(kStretch, (size_bytes - offset) / element_bytes);
    kernels().widen(format, sums.data(), operand(0) + offset, length);
    for (int index = 1; index < count; ++index) {
      kernels().widen(format, terms.data(), operand(index) + offset, length);
      kernel_(sum_bytes, sum_bytes, sum_bytes, reinterpret_cast<std::byte*>(terms.data()),
              length * sizeof(float));
    }
    if (finishes && combination_.averages) {
      divide(ElementType::kFloat, sum_bytes, length * sizeof(float), inputs_);
    }
    kernels().narrow(format, result + offset, sums.data(), length);
  }
  copy_unless_same(mirror + done_bytes, result + done_bytes, size_bytes - done_bytes);
}

// The operator overwrites its right operand.
Status Combiner::apply_users(std::byte* result, const std::byte* left, const std::byte* right,
                             std::size_t size_bytes) {
  if (size_bytes == 0) {
    return {};
  }
  if (result == left) {
    spare_.assign(left, left + size_bytes);
    left = spare_.data();
  }
  copy_unless_same(result, right, size_bytes);
  return combination_.user->apply(left, result, size_bytes / combination_.user->element_bytes());
}

}  // namespace weft
