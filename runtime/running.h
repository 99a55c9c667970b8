#pragma once

#include <memory>

namespace weft::runtime {

class Instance;

// The process's one instance, or null. For calls that take no runtime.
std::shared_ptr<Instance> running_instance();

}  // namespace weft::runtime
