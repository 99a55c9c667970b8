#include "runtime/gpu_support.h"

#include "coll/gpu/gpu_collectives.h"
#include "coll/gpu/stream/stream_collectives.h"
#include "device/cuda_space.h"
#include "device/endpoint/cuda_sides.h"
#include "device/stream/cuda_scheduler.h"
#include "runtime/instance.h"

namespace weft::runtime {

bool built_with_gpu_support() {
  return true;
}

GpuSupport open_gpu_support(const Settings& settings, Lane& lane) {
  std::unique_ptr<device::Driver> driver = settings.gpu != 0 ? device::Driver::open() : nullptr;
  if (driver == nullptr) {
    return {};
  }
  auto space = std::make_unique<device::CudaSpace>(std::move(driver), lane.tasks(), settings.gpu_copy_bytes,
                                                   settings.gpu_mapped_bytes);
  auto streams = std::make_unique<device::stream::CudaScheduler>(lane, *space, settings);
  const auto commons = std::make_shared<coll::gpu::Commons>(lane, *space, *streams, settings);
  auto kernels = device::endpoint::make_cuda_sides(lane, *space, settings);
  return {std::move(space), coll::gpu::resident_factory(commons), std::move(streams), std::move(kernels),
          coll::gpu::stream_factory(commons)};
}

}  // namespace weft::runtime
