#include "device/endpoint/cuda_sides.h"

#include "device/endpoint/cuda_side.h"

namespace weft::device::endpoint {
namespace {

class CudaSides final : public GpuSides {
 public:
  CudaSides(Lane& lane, CudaSpace& space, const Settings& settings)
      : settings_(settings), commons_{lane, space, HostRanges(lane), {}} {}

  Result<std::unique_ptr<GpuSide>> open(const Shape& shape) override {
    CUcontext handle = nullptr;
    if (commons_.space.driver().ctx_get_current(&handle) != CUDA_SUCCESS || handle == nullptr) {
      return std::unique_ptr<GpuSide>();
    }
    Result<CudaSpace::Home> home = commons_.space.home_in(handle);
    WEFT_TRY(home.status());
    Result<const KernelModule*> module = module_in(*home->context);
    WEFT_TRY(module.status());
    WEFT_TRY(commons_.reaper.start());
    auto side = std::make_unique<CudaSide>(commons_, **module, shape);
    WEFT_TRY(side->allocate(static_cast<std::size_t>(settings_.gpu_proxy_queue_bytes)));
    return std::unique_ptr<GpuSide>(std::move(side));
  }

 private:
  Result<const KernelModule*> module_in(const Context& context) {
    for (const std::unique_ptr<KernelModule>& known : modules_) {
      if (&known->context() == &context) {
        return known.get();
      }
    }
    auto module = std::make_unique<KernelModule>(context);
    WEFT_TRY(run_aside(commons_.lane, context, [&] { return module->load(); }));
    return modules_.emplace_back(std::move(module)).get();
  }

  const Settings& settings_;
  std::vector<std::unique_ptr<KernelModule>> modules_;  // outlive the reaper's work
  Commons commons_;
};

}  // namespace

std::unique_ptr<GpuSides> make_cuda_sides(Lane& lane, CudaSpace& space, const Settings& settings) {
  return std::make_unique<CudaSides>(lane, space, settings);
}

}  // namespace weft::device::endpoint
