#include "runtime/rdma_signs.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace weft::runtime {
namespace {

// The ones that UCX looks for (uct/ib/base/ib_md.c).
constexpr std::array kPeerMemoryFiles = {"/sys/kernel/mm/memory_peers/nv_mem/version",
                                         "/sys/module/nvidia_peermem/version",
                                         "/sys/module/nv_peer_mem/version"};

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

// UCX's other way is dma-buf, which only NVIDIA's open kernel module exports. The version of Linux proves
// nothing, since distributions port it back.
bool may_export_dma_buf(const std::string& root) {
  std::ifstream file(root + "/proc/driver/nvidia/version");
  std::string version;
  return std::getline(file, version) && version.find("Open Kernel Module") != std::string::npos;
}

}  // namespace

bool has_rdma_devices(const std::string& root) {
  return exists(root + "/dev/infiniband");
}

bool has_gpudirect_driver(const std::string& root) {
  return std::ranges::any_of(kPeerMemoryFiles, [&](const char* file) { return exists(root + file); }) ||
         may_export_dma_buf(root);
}

}  // namespace weft::runtime
