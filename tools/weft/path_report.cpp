#include "tools/weft/path_report.h"

#include "device/inventory.h"
#include "runtime/gpu_query.h"
#include "runtime/ucx_module.h"
#include "tools/weft/table.h"
#include "tools/weft/trial_job.h"

namespace weft::tools {
namespace {

constexpr const char* kStaged = "through pinned memory";

void print_host_paths(const Settings& settings) {
  std::vector<std::string> near = {"within a node", "shared memory"};
  if (settings.transport == Settings::kUcxOnly) {
    near = {"within a node", "UCX", "WEFT_TRANSPORT is ucx"};
  } else if (settings.shm_single_copy != 0) {
    near.emplace_back("a large message is read from the sender, where the system allows it");
  }
  std::vector<std::string> far = {"between nodes", "UCX"};
  if (WEFT_HAVE_UCX == 0) {
    far = {"between nodes", "none", "this build has no UCX"};
  } else if (!runtime::check_ucx_loads(settings).ok()) {
    far = {"between nodes", "none", "UCX cannot be loaded; 'weft doctor' says why"};
  }
  print("\nPaths of host memory\n");
  print_table({near, far});
}

void print_gpu_paths_between_nodes(const Settings& settings) {
  print("\nPaths of GPU memory between nodes\n");
  if (WEFT_HAVE_UCX == 0) {
    print_table({{"all memory", "none", "this build has no UCX"}});
  } else if (const Status direct = runtime::check_ucx_gpu_support(settings); !direct.ok()) {
    print_table({{"all memory", kStaged, std::string(direct.message())}});
  } else {
    print_table({{"cudaMalloc, contiguous", "registered with UCX",
                  settings.ucx_gpu == Settings::kUcxGpuOn
                      ? "WEFT_UCX_GPU is on; without GPUDirect RDMA, UCX copies through the host"
                      : "the machine has the drivers for GPUDirect RDMA; staged for a peer over TCP"},
                 {"other memory and layouts", "in pieces, from Weft's GPU buffer",
                  "UCX is given only contiguous cudaMalloc memory"}});
  }
}

}  // namespace

Status print_paths(const Settings& settings) {
  print_host_paths(settings);
  if (const Status& usable = runtime::check_gpu_buffers(); !usable.ok()) {
    print(concat("\nPaths of GPU memory\n  none: ", usable.message(), '\n'));
    return {};
  }
  Result<std::vector<Gpu>> gpus = device::list_gpus();
  WEFT_TRY(gpus.status());
  print(concat("\nPaths of GPU memory within a node, as tried from GPU 0 to ",
               gpus->size() > 1 ? "GPU 1\n" : "another process on it\n"));
  Result<std::string> paths = run_trial_job();
  print(paths.ok() ? *paths : "");
  print_gpu_paths_between_nodes(settings);
  return paths.status();
}

}  // namespace weft::tools
