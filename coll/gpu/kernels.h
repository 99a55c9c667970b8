#pragma once

#include <array>
#include <memory>

#include "coll/gpu/plan.h"
#include "device/context.h"

namespace weft::coll::gpu {

// The embedded kernels, loaded into one context. Every call needs that context to be current.
class Kernels {
 public:
  // Loads them all now. CUDA would load each at its first launch, and may then wait for running kernels.
  static Result<std::unique_ptr<Kernels>> load(const device::Context& context);

  Status launch(const Plan& plan, const KernelArguments& arguments, CUstream stream) const;
  Status launch_trial_write(const KernelArguments& arguments, CUstream stream) const;

 private:
  explicit Kernels(const device::Driver& driver) : driver_(driver) {}
  Status launch(CUfunction kernel, unsigned int blocks, unsigned int threads, KernelArguments arguments,
                CUstream stream) const;

  const device::Driver& driver_;
  device::Owned<CUmodule> module_;
  std::array<CUfunction, kAlgorithmCount> algorithms_{};
  CUfunction trial_write_ = nullptr;
};

}  // namespace weft::coll::gpu
