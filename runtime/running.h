#pragma once

#include <memory>

namespace weft::runtime {

class Instance;

// For calls that take no runtime: the process's one instance, if it runs and has a CUDA driver. Without one
// this takes no lock.
std::shared_ptr<Instance> instance_with_gpu_support();

}  // namespace weft::runtime
