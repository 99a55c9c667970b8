#pragma once

#include <memory>
#include <vector>

#include "coll/gpu/kernels.h"
#include "coll/gpu/mapped_window.h"

namespace weft::coll::gpu {

// One kernel with its arguments.
struct Launch {
  // Needs its context to be current.
  Status submit(CUstream stream) const {
    if (images.size() > 1) {
      return kernels->launch(plan, images, stream);
    }
    if (plan.algorithm == Algorithm::kSwitch) {
      return kernels->launch(plan, images.front(), switch_area, stream);
    }
    return bundle ? kernels->launch(plan, images.front(), *bundle, stream)
                  : kernels->launch(plan, images.front(), stream);
  }

  const device::Context* context = nullptr;
  const Kernels* kernels = nullptr;
  Plan plan;
  std::vector<KernelArguments> images;  // this process's in that context
  std::unique_ptr<Bundle> bundle;
  SwitchArguments switch_area;
  std::vector<std::shared_ptr<MappedWindow>> windows;  // that the arguments point into
};

}  // namespace weft::coll::gpu
