#include "tests/device/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "host/base/hash.h"
#include "tests/device/expect.h"

namespace weft::test {
namespace {

// Calls `visit` with a zero of the type.
template <class Visitor>
auto with_type(ElementType type, Visitor visit) {
  switch (type) {
    case ElementType::kInt8:
      return visit(std::int8_t{});
    case ElementType::kUint8:
      return visit(std::uint8_t{});
    case ElementType::kInt16:
      return visit(std::int16_t{});
    case ElementType::kUint16:
      return visit(std::uint16_t{});
    case ElementType::kInt32:
      return visit(std::int32_t{});
    case ElementType::kUint32:
      return visit(std::uint32_t{});
    case ElementType::kInt64:
      return visit(std::int64_t{});
    case ElementType::kUint64:
      return visit(std::uint64_t{});
    case ElementType::kFloat:
      return visit(float{});
    default:
      return visit(double{});
  }
}

template <class T>
T floating_element(Operator op, std::uint64_t random) {
  using Limits = std::numeric_limits<T>;
  // CPUs and GPUs make different NaNs, so only the operators that pass one on get any.
  const bool compares = op == Operator::kMin || op == Operator::kMax;
  const T sign = (random & 1) != 0 ? -1 : 1;
  switch (random / 2 % 8) {
    case 0:
      return sign * 0;
    case 1:
      return sign * Limits::denorm_min() * static_cast<T>(random >> 56);
    case 2:
      return compares ? Limits::quiet_NaN() : sign;
    default:
      return sign * std::ldexp(static_cast<T>(random >> 11), static_cast<int>(random / 16 % 12) - 59);
  }
}

template <class T>
T element(const Problem& problem, int rank, std::size_t index) {
  const std::uint64_t random = scramble(problem.seed << 40 ^ static_cast<std::uint64_t>(rank) << 32 ^ index);
  if constexpr (std::is_floating_point_v<T>) {
    return floating_element<T>(problem.reduction.op, random);
  } else {
    return random >> 61 == 0 ? 0 : static_cast<T>(scramble(random));
  }
}

std::uint64_t apply_to_bits(Operator op, std::uint64_t left, std::uint64_t right) {
  switch (op) {
    case Operator::kSum:
      return left + right;
    case Operator::kProduct:
      return left * right;
    case Operator::kLogicalAnd:
      return left != 0 && right != 0;
    case Operator::kLogicalOr:
      return left != 0 || right != 0;
    case Operator::kLogicalXor:
      return (left != 0) != (right != 0);
    case Operator::kBitwiseAnd:
      return left & right;
    case Operator::kBitwiseOr:
      return left | right;
    default:
      return left ^ right;
  }
}

template <class T>
T apply(Operator op, T left, T right) {
  if (op == Operator::kMin) {
    return right < left ? right : left;
  }
  if (op == Operator::kMax) {
    return right > left ? right : left;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return op == Operator::kSum ? left + right : left * right;
  } else {
    return static_cast<T>(
        apply_to_bits(op, static_cast<std::uint64_t>(left), static_cast<std::uint64_t>(right)));
  }
}

Data reduce_ranks(const Problem& problem, int first_rank, int end_rank) {
  Data data(problem.size_bytes());
  with_type(problem.reduction.type, [&]<class T>(T) {
    for (std::size_t index = 0; index < problem.count; ++index) {
      T value = element<T>(problem, first_rank, index);
      for (int rank = first_rank + 1; rank < end_rank; ++rank) {
        value = apply(problem.reduction.op, value, element<T>(problem, rank, index));
      }
      std::memcpy(&data[index * sizeof(T)], &value, sizeof(T));
    }
  });
  return data;
}

}  // namespace

std::size_t Problem::size_bytes() const {
  return count * with_type(reduction.type, [](auto zero) { return sizeof(zero); });
}

std::string Problem::describe() const {
  return concat(count, " elements of type ", static_cast<int>(reduction.type), ", operator ",
                static_cast<int>(reduction.op), ", seed ", seed);
}

Data Problem::input(int rank) const {
  return reduce_ranks(*this, rank, rank + 1);
}

Data Problem::result(int ranks) const {
  return reduce_ranks(*this, 0, ranks);
}

void expect_same(const Data& actual, const Data& expected, const std::string& what) {
  if (actual == expected) {
    return;
  }
  expect(actual.size() == expected.size(), what, ": ", actual.size(), " bytes, not ", expected.size());
  const auto wrong = std::mismatch(actual.begin(), actual.end(), expected.begin());
  expect(false, what, ": byte ", wrong.first - actual.begin(), " of ", actual.size(), " is ",
         static_cast<int>(*wrong.first), ", not ", static_cast<int>(*wrong.second));
}

}  // namespace weft::test
