#include "host/topology/cpu_set.h"

#include <sched.h>

#include <array>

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

}  // namespace weft
