#include "coll/gpu/kernels.h"

extern "C" const unsigned char weft_allreduce_kernel_image[];

namespace weft::coll::gpu {

using device::Driver;

Result<std::unique_ptr<Kernels>> Kernels::load(const device::Context& context) {
  const Driver& driver = context.driver();
  std::unique_ptr<Kernels> kernels(new Kernels(driver));
  WEFT_TRY(context.load(kernels->module_, weft_allreduce_kernel_image));
  const auto find = [&](CUfunction& kernel, const char* name) {
    return driver.call(&Driver::module_get_function, &kernel, kernels->module_.get(), name);
  };
  WEFT_TRY(find(kernels->one_shot_, "weft_allreduce_one_shot"));
  WEFT_TRY(find(kernels->two_shot_, "weft_allreduce_two_shot"));
  WEFT_TRY(find(kernels->trial_write_, "weft_trial_write"));
  return kernels;
}

Status Kernels::launch_allreduce(const Plan& plan, KernelArguments arguments, std::uint32_t first_step,
                                 std::uint32_t end_step, CUstream stream) const {
  arguments.chunk_shift = plan.chunk_shift;
  arguments.steps = plan.steps;
  arguments.first_step = first_step;
  arguments.end_step = end_step;
  return launch(plan.algorithm == Algorithm::kOneShot ? one_shot_ : two_shot_, plan.blocks, kBlockThreads,
                arguments, stream);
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
