#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "host/kernels/kernels.h"
#include "host/kernels/vectors.h"
#include "host/reduce/elements.h"

namespace weft {
namespace {

template <class T>
constexpr bool kIsInteger = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <Operator kOp, class T>
constexpr bool is_defined() {
  switch (kOp) {
    case Operator::kSum:
    case Operator::kProduct:
      return kIsInteger<T> || std::is_floating_point_v<T> || kIsComplex<T>;
    case Operator::kMin:
    case Operator::kMax:
      return kIsInteger<T> || std::is_floating_point_v<T>;
    case Operator::kLogicalAnd:
    case Operator::kLogicalOr:
    case Operator::kLogicalXor:
      return std::is_integral_v<T>;
    case Operator::kBitwiseAnd:
    case Operator::kBitwiseOr:
    case Operator::kBitwiseXor:
      return kIsInteger<T>;
    case Operator::kMinLocation:
    case Operator::kMaxLocation:
      return kIsIndexed<T>;
  }
  return false;
}

// For vectors and for long double. A comparison of vectors gives -1 in the lanes where it holds.
template <Operator kOp, class V>
V combine(V left, V right) {
  if constexpr (kOp == Operator::kSum) {
    return left + right;
  } else if constexpr (kOp == Operator::kProduct) {
    return left * right;
  } else if constexpr (kOp == Operator::kMin) {
    return right < left ? right : left;
  } else if constexpr (kOp == Operator::kMax) {
    return right > left ? right : left;
  } else if constexpr (kOp == Operator::kLogicalAnd) {
    return reinterpret_cast<V>((left != 0) & (right != 0) & 1);
  } else if constexpr (kOp == Operator::kLogicalOr) {
    return reinterpret_cast<V>(((left | right) != 0) & 1);
  } else if constexpr (kOp == Operator::kLogicalXor) {
    return reinterpret_cast<V>(((left != 0) ^ (right != 0)) & 1);
  } else if constexpr (kOp == Operator::kBitwiseAnd) {
    return left & right;
  } else if constexpr (kOp == Operator::kBitwiseOr) {
    return left | right;
  } else {
    return left ^ right;
  }
}

template <Operator kOp, class T>
Complex<T> combine(Complex<T> left, Complex<T> right) {
  if constexpr (kOp == Operator::kSum) {
    return {left.real + right.real, left.imaginary + right.imaginary};
  } else {
    return {left.real * right.real - left.imaginary * right.imaginary,
            left.real * right.imaginary + left.imaginary * right.real};
  }
}

// Of equal values, the lower index wins (MPI 5.0, "MINLOC and MAXLOC").
template <Operator kOp, class T>
bool right_wins(Indexed<T> left, Indexed<T> right) {
  const bool better = kOp == Operator::kMinLocation ? right.value < left.value : right.value > left.value;
  return better || (right.value == left.value && right.index < left.index);
}

struct Operands {
  std::byte* result;
  std::byte* mirror;
  const std::byte* left;
  const std::byte* right;

  template <Operator kOp, class V>
  [[gnu::always_inline]] void combine_at(std::size_t offset, bool has_mirror = true) const {
    const V combined = combine<kOp>(load<V>(left + offset), load<V>(right + offset));
    store(result + offset, combined);
    if (has_mirror) {
      store(mirror + offset, combined);
    }
  }
};

template <Operator kOp, class T, std::size_t kVectorBytes>
void reduce_vectors(std::byte* result, std::byte* mirror, const std::byte* left, const std::byte* right,
                    std::size_t size_bytes) {
  const Operands operands{result, mirror, left, right};
  const bool has_mirror = mirror != result;  // storing twice takes a fifth longer
  std::size_t offset = for_each_vector<kVectorBytes>(size_bytes, [operands, has_mirror](std::size_t at) {
    operands.combine_at<kOp, typename VectorOf<T, kVectorBytes>::Type>(at, has_mirror);
  });
  for (; offset < size_bytes; offset += sizeof(T)) {
    operands.combine_at<kOp, typename VectorOf<T, sizeof(T)>::Type>(offset);
  }
}

template <Operator kOp, class T>
void reduce_elements(std::byte* result, std::byte* mirror, const std::byte* left, const std::byte* right,
                     std::size_t size_bytes) {
  const Operands operands{result, mirror, left, right};
  for (std::size_t offset = 0; offset < size_bytes; offset += sizeof(T)) {
    operands.combine_at<kOp, T>(offset);
  }
}

// The winner goes as bytes: a copy of the struct may fill its padding with anything, and in each rank with
// something else.
template <Operator kOp, class Pair>
void reduce_pairs(std::byte* result, std::byte* mirror, const std::byte* left, const std::byte* right,
                  std::size_t size_bytes) {
  struct Raw {
    std::byte bytes[sizeof(Pair)];
  };
  for (std::size_t offset = 0; offset < size_bytes; offset += sizeof(Pair)) {
    const bool takes_right = right_wins<kOp>(load<Pair>(left + offset), load<Pair>(right + offset));
    const auto winner = load<Raw>((takes_right ? right : left) + offset);
    store(result + offset, winner);
    store(mirror + offset, winner);
  }
}

template <Operator kOp, class T, std::size_t kVectorBytes>
constexpr ReduceKernel kernel_for() {
  if constexpr (!is_defined<kOp, T>()) {
    return nullptr;
  } else if constexpr (std::is_same_v<T, bool>) {
    return reduce_vectors<kOp, std::uint8_t, kVectorBytes>;
  } else if constexpr (std::is_integral_v<T> && kOp != Operator::kMin && kOp != Operator::kMax) {
    return reduce_vectors<kOp, std::make_unsigned_t<T>, kVectorBytes>;  // the same bits, and overflow wraps
  } else if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, long double>) {
    return reduce_vectors<kOp, T, kVectorBytes>;
  } else if constexpr (kOp == Operator::kSum &&
                       (std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>)) {
    return reduce_vectors<kOp, decltype(T::real), kVectorBytes>;
  } else if constexpr (kIsIndexed<T>) {
    return reduce_pairs<kOp, T>;
  } else {
    return reduce_elements<kOp, T>;
  }
}

template <std::size_t kVectorBytes>
struct KernelTable {
  ReduceKernel kernels[kElementTypeCount][kOperatorCount]{};

  constexpr KernelTable() {
    for_each_element_type([this]<class T>(ElementType type) {
      fill_row<T>(kernels[static_cast<std::size_t>(type)], std::make_index_sequence<kOperatorCount>());
    });
  }

  template <class T, std::size_t... kOps>
  static constexpr void fill_row(ReduceKernel* row, std::index_sequence<kOps...> /*operators*/) {
    ((row[kOps] = kernel_for<static_cast<Operator>(kOps), T, kVectorBytes>()), ...);
  }
};

template <std::size_t kVectorBytes>
ReduceKernel find_reduce_kernel(Reduction reduction) {
  static constexpr KernelTable<kVectorBytes> kTable;
  return kTable.kernels[static_cast<std::size_t>(reduction.type)][static_cast<std::size_t>(reduction.op)];
}

}  // namespace

}  // namespace weft
