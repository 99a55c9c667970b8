#pragma once

#include <string>

// What a machine's files tell of RDMA, with no need to load UCX or to initialise CUDA. `root` is put before
// each path.

namespace weft::runtime {

bool has_rdma_devices(const std::string& root = "");

// Whether the kernel has a way to let a network card reach a GPU's memory. The two cards may still refuse.
bool has_gpudirect_driver(const std::string& root = "");

}  // namespace weft::runtime
