#include "coll/gpu/kernels.h"

#include <algorithm>

extern "C" const unsigned char weft_collective_kernel_image[];
extern "C" const unsigned char weft_images_kernel_image[];
extern "C" const unsigned char weft_switch_kernel_image[];

namespace weft::coll::gpu {
namespace {

using device::Driver;
using enum Kernels::Set;

struct Entry {
  Kernels::Set set;
  std::optional<Algorithm> algorithm;  // none for the trial write
  const char* name;
};

constexpr Entry kEntries[] = {
    {kForOneRank, Algorithm::kPackets, "weft_collective_packets"},
    {kForOneRank, Algorithm::kOneShot, "weft_collective_one_shot"},
    {kForOneRank, Algorithm::kTwoShot, "weft_collective_two_shot"},
    {kForOneRank, Algorithm::kRing, "weft_collective_ring"},
    {kForOneRank, Algorithm::kDirect, "weft_collective_direct"},
    {kForOneRank, Algorithm::kBundle, "weft_collective_bundle"},
    {kForOneRank, std::nullopt, "weft_trial_write"},
    {kForImages, Algorithm::kPackets, "weft_images_packets"},
    {kForImages, Algorithm::kOneShot, "weft_images_one_shot"},
    {kForImages, Algorithm::kTwoShot, "weft_images_two_shot"},
    {kForImages, Algorithm::kDirect, "weft_images_direct"},
    {kForASwitch, Algorithm::kSwitch, "weft_collective_switch"},
    {kForASwitch, std::nullopt, "weft_trial_multicast"},
};

}  // namespace

Result<std::unique_ptr<Kernels>> Kernels::load(const device::Context& context, Set set) {
  constexpr std::array<const unsigned char*, kSetCount> kImages{
      weft_collective_kernel_image, weft_images_kernel_image, weft_switch_kernel_image};
  const Driver& driver = context.driver();
  std::unique_ptr<Kernels> kernels(new Kernels(driver));
  device::Owned<CUmodule> module;
  WEFT_TRY(context.load(module, kImages[static_cast<std::size_t>(set)]));
  for (const Entry& entry : kEntries) {
    if (entry.set == set) {
      CUfunction& kernel = entry.algorithm ? kernels->algorithms_[static_cast<std::size_t>(*entry.algorithm)]
                                           : kernels->trial_write_;
      WEFT_TRY(driver.call(&Driver::module_get_function, &kernel, module.get(), entry.name));
    }
  }
  module.abandon();
  return kernels;
}

Status Kernels::launch(const Plan& plan, const KernelArguments& call, CUstream stream) const {
  return launch_rows(plan, 1, {&call}, stream);
}

Status Kernels::launch(const Plan& plan, const KernelArguments& call, const Bundle& bundle,
                       CUstream stream) const {
  return launch_rows(plan, 1, {&call, &bundle}, stream);
}

Status Kernels::launch_trial_write(const KernelArguments& call, CUstream stream) const {
  return launch_trial(kMaxRanks, {&call}, stream);
}

Status Kernels::launch(const Plan& plan, std::span<const KernelArguments> images, CUstream stream) const {
  ImageArguments arguments;
  std::ranges::copy(images, arguments.calls);
  return launch_rows(plan, images.size(), {&arguments}, stream);
}

Status Kernels::launch(const Plan& plan, const KernelArguments& call, const SwitchArguments& area,
                       CUstream stream) const {
  return launch_rows(plan, 1, {&call, &area}, stream);
}

Status Kernels::launch_trial_write(CUdeviceptr to_all, std::uint64_t word, CUstream stream) const {
  return launch_trial(1, {&to_all, &word}, stream);
}

Status Kernels::launch_rows(const Plan& plan, std::size_t rows, Parameters parameters,
                            CUstream stream) const {
  return driver_.call(&Driver::launch_kernel, algorithms_[static_cast<std::size_t>(plan.algorithm)],
                      plan.blocks, static_cast<unsigned int>(rows), 1U, unsigned{kBlockThreads}, 1U, 1U, 0U,
                      stream, const_cast<void**>(parameters.data()), nullptr);
}

Status Kernels::launch_trial(unsigned int threads, Parameters parameters, CUstream stream) const {
  return driver_.call(&Driver::launch_kernel, trial_write_, 1U, 1U, 1U, threads, 1U, 1U, 0U, stream,
                      const_cast<void**>(parameters.data()), nullptr);
}

}  // namespace weft::coll::gpu
