#pragma once

// Seeded inputs and a plain serial reduction, which shares no code with the product.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "host/reduce/reduction.h"

namespace weft::test {

using Data = std::vector<std::byte>;

template <class T>
Data data_of(const std::vector<T>& elements) {
  const auto bytes = std::as_bytes(std::span(elements));
  return {bytes.begin(), bytes.end()};
}

// One allreduce on an integer type, float or double.
struct Problem {
  Reduction reduction{ElementType::kInt32, Operator::kSum};
  std::size_t count = 0;
  std::uint64_t seed = 0;

  std::size_t size_bytes() const;
  std::string describe() const;
  // Integers use their whole range, so that they overflow. Floating sums depend on their order.
  Data input(int rank) const;
  // ((rank 0 op rank 1) op rank 2) and so on.
  Data result(int ranks) const;
};

// Compares bits.
void expect_same(const Data& actual, const Data& expected, const std::string& what);

}  // namespace weft::test
