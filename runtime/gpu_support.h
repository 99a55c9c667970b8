#pragma once

#include <memory>

#include "coll/resident.h"
#include "host/engine/task.h"
#include "host/memory/memory_space.h"
#include "host/settings/settings.h"

namespace weft::runtime {

// Both are empty without a CUDA driver, or in a build without GPU support.
struct GpuSupport {
  std::unique_ptr<MemorySpace> space;
  coll::ResidentFactory make_resident;  // borrows `space`
};

// Creates no CUDA context. Both arguments outlive the result.
GpuSupport open_gpu_support(const Settings& settings, TaskList& tasks);

}  // namespace weft::runtime
