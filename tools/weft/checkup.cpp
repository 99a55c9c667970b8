#include "tools/weft/checkup.h"

#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "device/inventory.h"
#include "host/base/system.h"
#include "host/topology/machine.h"
#include "runtime/gpu_query.h"
#include "runtime/instance.h"
#include "runtime/ucx_module.h"
#include "tools/weft/table.h"
#include "tools/weft/trial_job.h"

namespace weft::tools {
namespace {

struct Finding {
  std::string fact;
  std::string remedy;  // empty if all is well
};

Finding finding_of(const Status& failure, std::string remedy) {
  return {std::string(failure.message()), std::move(remedy)};
}

// ---- GPUs

Finding check_driver(Result<std::vector<Gpu>>& gpus) {
  const Status& usable = gpus.ok() ? runtime::check_gpu_buffers() : gpus.status();
  if (usable.ok()) {
    return {concat(gpus->size(), " GPU(s) can be used")};
  }
  if (!gpus.ok() && access("/proc/driver/nvidia", F_OK) != 0) {
    return finding_of(usable, "");  // this machine has none
  }
  if (!runtime::built_with_gpu_support()) {
    return finding_of(usable, "build Weft again where nvcc is on PATH");
  }
  return finding_of(
      usable,
      "see that nvidia-smi works here, and that neither CUDA_VISIBLE_DEVICES nor WEFT_GPU hides the "
      "GPUs; give a container '--gpus all'");
}

Finding check_peer_access(const std::vector<Gpu>& gpus) {
  const auto is_cut_off = [&](const Gpu& gpu) { return gpu.peers.size() + 1 < gpus.size(); };
  if (const auto found = std::ranges::find_if(gpus, is_cut_off); found != gpus.end()) {
    return {concat("GPU ", found - gpus.begin(), " reaches ", found->peers.size(), " of the other ",
                   gpus.size() - 1, ", so data for the rest goes through the host"),
            "choose GPUs that 'nvidia-smi topo -p2p w' shows as OK, with CUDA_VISIBLE_DEVICES"};
  }
  Result<std::string> paths = run_trial_job();
  if (!paths.ok()) {
    return finding_of(paths.status(), "see its message on standard error");
  }
  if (paths->find(kIpcDoesNotWork) != std::string::npos) {
    return {"the driver offers it, but a trial had to go through the host",
            "turn PCIe ACS off, or set the IOMMU to pass-through; containers must share their IPC and PID "
            "namespaces"};
  }
  return {gpus.size() > 1 ? "a trial between GPU 0 and GPU 1 has passed"
                          : "a trial between two processes has passed"};
}

// ---- The network

Finding check_ucx(const Settings& settings, bool has_gpus, bool has_rdma) {
  if (WEFT_HAVE_UCX == 0) {
    return {"this build has none, so jobs are limited to one node",
            has_rdma ? "install UCX, and build Weft again" : ""};
  }
  if (const Status loaded = runtime::check_ucx_loads(settings); !loaded.ok()) {
    return finding_of(loaded.within("jobs are limited to one node"), has_rdma ? "install UCX" : "");
  }
  if (!has_gpus) {
    return {"this build has it"};
  }
  const Status direct = runtime::check_ucx_gpu_support(settings);
  if (direct.ok()) {
    return {"it takes GPU memory"};
  }
  // Over TCP the data passes through the host anyway.
  return finding_of(
      direct.within("GPU data between nodes goes through the host"),
      has_rdma ? "use a UCX that was built with CUDA, and load the kernel module nvidia-peermem" : "");
}

Finding check_locked_memory(bool has_rdma) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur == RLIM_INFINITY) {
    return {"it has no limit"};
  }
  const std::string fact = concat("the limit is ", limit.rlim_cur >> 10, " KiB");
  if (!has_rdma) {
    return {fact + ", which matters only to RDMA cards"};
  }
  return {fact + ", but RDMA cards lock every buffer that they move",
          "run 'ulimit -l unlimited', which /etc/security/limits.conf must allow; give a container '--ulimit "
          "memlock=-1'"};
}

// ---- Neighbours

// Ranks let each other do what a parent may do to its child.
Status read_a_child() {
  int word = 1;
  const pid_t child = fork();
  if (child < 0) {
    return errno_error("fork");
  }
  if (child == 0) {
    alarm(10);  // should the parent die
    pause();
    _exit(0);
  }
  const iovec place{&word, sizeof word};
  Status outcome =
      process_vm_readv(child, &place, 1, &place, 1, 0) < 0 ? errno_error("process_vm_readv") : Status();
  kill(child, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return outcome;
}

Finding check_ptrace() {
  const Status outcome = read_a_child();
  if (outcome.ok()) {
    return {"a rank can read a large message from its sender"};
  }
  const bool is_yamas = parse_integer(first_line("/proc/sys/kernel/yama/ptrace_scope")) > 1;
  return finding_of(
      outcome.within("large non-blocking messages take two copies, and their sender's help"),
      is_yamas ? "run 'sysctl kernel.yama.ptrace_scope=1'" : "give the container '--cap-add SYS_PTRACE'");
}

bool has_active_rdma_card() {
  Result<Machine> machine = read_machine(allowed_cpus());
  return machine.ok() && std::ranges::any_of(machine->cards, [](const NetworkCard& card) {
           return !card.active_ports.empty();
         });
}

}  // namespace

bool check_machine() {
  Table rows;
  bool is_well = true;
  const auto add = [&](const char* title, const Finding& finding) {
    rows.push_back({finding.remedy.empty() ? "ok" : "FIX", title, finding.fact});
    if (!finding.remedy.empty()) {
      rows.push_back({"", "", "-> " + finding.remedy});
      is_well = false;
    }
  };
  std::vector<std::string> warnings;
  Result<Settings> settings = read_settings(environ, warnings);
  if (!settings.ok()) {
    warnings.emplace_back(settings.status().message());
  }
  for (const std::string& warning : warnings) {
    add("settings", {warning, "correct it, or unset it"});
  }
  add("ptrace", check_ptrace());  // before a driver starts threads
  const bool has_rdma = has_active_rdma_card();
  add("locked memory", check_locked_memory(has_rdma));
  if (settings.ok()) {
    Result<std::vector<Gpu>> gpus = device::list_gpus();
    add("CUDA driver", check_driver(gpus));
    const bool has_gpus = gpus.ok() && runtime::check_gpu_buffers().ok();
    if (has_gpus) {
      add("peer access", check_peer_access(*gpus));
    }
    add("UCX", check_ucx(*settings, has_gpus, has_rdma));
  }
  print_table(rows);
  return is_well;
}

}  // namespace weft::tools
