#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft::gpusim::test {

// Something that CUDA documents, and that so must hold on a real GPU and on the simulator.
struct Claim {
  std::string name;
  std::function<void()> check;
};

std::vector<Claim> kernel_claims();
std::vector<Claim> memory_claims();
std::vector<Claim> stream_claims();

}  // namespace weft::gpusim::test
