#pragma once

#include <memory>

#include "coll/gpu/plan.h"
#include "device/context.h"

namespace weft::coll::gpu {

// The embedded kernels, loaded into one context. Every call needs that context to be current.
class Kernels {
 public:
  // Loads them all now. CUDA would load each at its first launch, and may then wait for running kernels.
  static Result<std::unique_ptr<Kernels>> load(const device::Context& context);

  // Runs steps [first_step, end_step) of the plan.
  Status launch_allreduce(const Plan& plan, KernelArguments arguments, std::uint32_t first_step,
                          std::uint32_t end_step, CUstream stream) const;
  Status launch_trial_write(const KernelArguments& arguments, CUstream stream) const;

 private:
  explicit Kernels(const device::Driver& driver) : driver_(driver) {}
  Status launch(CUfunction kernel, unsigned int blocks, unsigned int threads, KernelArguments arguments,
                CUstream stream) const;

  const device::Driver& driver_;
  device::Owned<CUmodule> module_;
  CUfunction one_shot_ = nullptr;
  CUfunction two_shot_ = nullptr;
  CUfunction trial_write_ = nullptr;
};

}  // namespace weft::coll::gpu
