#pragma once

#include <cstdint>
#include <vector>

namespace weft::gpusim::test {

struct Operands {
  std::uint64_t first;
  std::uint64_t second;
  std::uint64_t third;
};

// One function of three operands, as a kernel and as CPU code.
struct Operation {
  const char* name;
  void (*launch)(const Operands* operands, std::uint64_t* results, int count);
  std::uint64_t (*reference)(Operands operands);
};

std::vector<Operation> integer_operations();
std::vector<Operation> floating_operations();

}  // namespace weft::gpusim::test
