#pragma once

#include <array>
#include <memory>
#include <span>

#include "coll/gpu/plan.h"
#include "coll/gpu/switch/arguments.h"
#include "device/context.h"

namespace weft::coll::gpu {

// One set of the embedded kernels, loaded into one context. Every call needs that context to be current. They
// stay to its end, since a graph may be launched at any time.
class Kernels {
 public:
  enum class Set : std::uint8_t { kForOneRank, kForImages, kForASwitch };
  static constexpr std::size_t kSetCount = 3;

  // Loads them all now. CUDA would load each at its first launch, and may then wait for running kernels.
  static Result<std::unique_ptr<Kernels>> load(const device::Context& context, Set set);

  // ---- Of the set for one rank

  Status launch(const Plan& plan, const KernelArguments& call, CUstream stream) const;
  Status launch(const Plan& plan, const KernelArguments& call, const Bundle& bundle, CUstream stream) const;
  Status launch_trial_write(const KernelArguments& call, CUstream stream) const;

  // ---- Of the set for images, which has no ring

  Status launch(const Plan& plan, std::span<const KernelArguments> images, CUstream stream) const;

  // ---- Of the set for a switch

  Status launch(const Plan& plan, const KernelArguments& call, const SwitchArguments& area,
                CUstream stream) const;
  Status launch_trial_write(CUdeviceptr to_all, std::uint64_t word, CUstream stream) const;

 private:
  using Parameters = std::array<const void*, 2>;

  explicit Kernels(const device::Driver& driver) : driver_(driver) {}
  Status launch_rows(const Plan& plan, std::size_t rows, Parameters parameters, CUstream stream) const;
  Status launch_trial(unsigned int threads, Parameters parameters, CUstream stream) const;

  const device::Driver& driver_;
  std::array<CUfunction, kAlgorithmCount> algorithms_{};
  CUfunction trial_write_ = nullptr;
};

}  // namespace weft::coll::gpu
