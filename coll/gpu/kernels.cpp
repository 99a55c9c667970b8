#include "coll/gpu/kernels.h"

extern "C" const unsigned char weft_collective_kernel_image[];

namespace weft::coll::gpu {

using device::Driver;

Result<std::unique_ptr<Kernels>> Kernels::load(const device::Context& context) {
  const Driver& driver = context.driver();
  std::unique_ptr<Kernels> kernels(new Kernels(driver));
  WEFT_TRY(context.load(kernels->module_, weft_collective_kernel_image));
  const auto find = [&](CUfunction& kernel, const char* name) {
    return driver.call(&Driver::module_get_function, &kernel, kernels->module_.get(), name);
  };
  constexpr std::array<const char*, kAlgorithmCount> kNames{
      "weft_collective_packets", "weft_collective_one_shot", "weft_collective_two_shot",
      "weft_collective_ring"};
  for (std::size_t index = 0; index < kAlgorithmCount; ++index) {
    WEFT_TRY(find(kernels->algorithms_[index], kNames[index]));
  }
  WEFT_TRY(find(kernels->trial_write_, "weft_trial_write"));
  return kernels;
}

Status Kernels::launch(const Plan& plan, const KernelArguments& arguments, CUstream stream) const {
  return launch(algorithms_[static_cast<std::size_t>(plan.algorithm)], plan.blocks, kBlockThreads, arguments,
                stream);
}

Status Kernels::launch_trial_write(const KernelArguments& arguments, CUstream stream) const {
  return launch(trial_write_, 1, kMaxRanks, arguments, stream);
}

Status Kernels::launch(CUfunction kernel, unsigned int blocks, unsigned int threads,
                       KernelArguments arguments, CUstream stream) const {
  void* parameters[] = {&arguments};
  return driver_.call(&Driver::launch_kernel, kernel, blocks, 1U, 1U, threads, 1U, 1U, 0U, stream, parameters,
                      nullptr);
}

}  // namespace weft::coll::gpu
