// usage: gpu_conformance_ARCHITECTURE [CLAIM...]
//
// Checks the named claims, or all, on GPU 0. It does not know whether that is real or simulated.

#include <algorithm>
#include <cstdio>

#include "tests/gpusim/conformance/claims.h"
#include "tests/gpusim/conformance/support.h"

namespace weft::gpusim::test {
namespace {

bool holds(const Claim& claim) {
  try {
    cudaGetLastError();
    check(cudaSetDevice(0));
    claim.check();
    check(cudaDeviceSynchronize());
    std::printf("%s holds\n", claim.name.c_str());
    return true;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s FAILED: %s\n", claim.name.c_str(), failure.what());
    return false;
  }
}

int run(const std::vector<std::string>& names) {
  int checked = 0;
  int failed = 0;
  for (const auto& claims : {kernel_claims(), memory_claims(), stream_claims()}) {
    for (const Claim& claim : claims) {
      if (names.empty() || std::count(names.begin(), names.end(), claim.name) != 0) {
        ++checked;
        failed += holds(claim) ? 0 : 1;
        std::fflush(stdout);
      }
    }
  }
  std::printf("%d claims checked, %d failed\n", checked, failed);
  return failed == 0 && checked >= static_cast<int>(names.size()) ? 0 : 1;
}

}  // namespace
}  // namespace weft::gpusim::test

int main(int argc, char** argv) {
  return weft::gpusim::test::run({argv + 1, argv + argc});
}
