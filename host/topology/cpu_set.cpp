#include "host/topology/cpu_set.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "host/base/join.h"

namespace weft {
namespace {

// One cpu_set_t is too small for the largest machines; Linux supports 8192 CPUs.
constexpr int kMaxCpus = 8192;
using Mask = std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE>;

}  // namespace

CpuSet allowed_cpus() {
  Mask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  CpuSet cpus;
  for (int cpu = 0; cpu < kMaxCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

Status bind_to(const CpuSet& cpus) {
  Mask mask{};
  for (const int cpu : cpus) {
    CPU_SET_S(cpu, sizeof mask, mask.data());
  }
  return sched_setaffinity(0, sizeof mask, mask.data()) == 0 ? Status() : errno_error("sched_setaffinity");
}

CpuSet common_cpus(const CpuSet& one, const CpuSet& other) {
  CpuSet common;
  std::set_intersection(one.begin(), one.end(), other.begin(), other.end(), std::back_inserter(common));
  return common;
}

std::string describe(const CpuSet& cpus) {
  std::vector<std::string> runs;
  for (std::size_t first = 0; first < cpus.size();) {
    std::size_t last = first;
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) {
      ++last;
    }
    runs.push_back(last == first ? concat(cpus[first]) : concat(cpus[first], '-', cpus[last]));
    first = last + 1;
  }
  return join(runs, ",");
}

}  // namespace weft
