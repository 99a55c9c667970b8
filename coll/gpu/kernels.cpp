#include "coll/gpu/kernels.h"

#include <algorithm>

extern "C" const unsigned char weft_collective_kernel_image[];
extern "C" const unsigned char weft_images_kernel_image[];

namespace weft::coll::gpu {
namespace {

using device::Driver;

struct Entry {
  Algorithm algorithm;
  const char* for_one_rank;
  const char* for_images;
};

constexpr Entry kEntries[] = {
    {Algorithm::kPackets, "weft_collective_packets", "weft_images_packets"},
    {Algorithm::kOneShot, "weft_collective_one_shot", "weft_images_one_shot"},
    {Algorithm::kTwoShot, "weft_collective_two_shot", "weft_images_two_shot"},
    {Algorithm::kRing, "weft_collective_ring", nullptr},
    {Algorithm::kDirect, "weft_collective_direct", "weft_images_direct"},
    {Algorithm::kBundle, "weft_collective_bundle", nullptr},
};

}  // namespace

Result<std::unique_ptr<Kernels>> Kernels::load(const device::Context& context, Set set) {
  const Driver& driver = context.driver();
  const bool is_for_images = set == Set::kForImages;
  std::unique_ptr<Kernels> kernels(new Kernels(driver));
  device::Owned<CUmodule> module;
  WEFT_TRY(context.load(module, is_for_images ? weft_images_kernel_image : weft_collective_kernel_image));
  const auto find = [&](CUfunction& kernel, const char* name) {
    return name == nullptr ? Status()
                           : driver.call(&Driver::module_get_function, &kernel, module.get(), name);
  };
  for (const Entry& entry : kEntries) {
    WEFT_TRY(find(kernels->algorithms_[static_cast<std::size_t>(entry.algorithm)],
                  is_for_images ? entry.for_images : entry.for_one_rank));
  }
  WEFT_TRY(find(kernels->trial_write_, is_for_images ? nullptr : "weft_trial_write"));
  module.abandon();
  return kernels;
}

Status Kernels::launch(const Plan& plan, const KernelArguments& call, CUstream stream) const {
  return launch(plan, 1, {&call}, stream);
}

Status Kernels::launch(const Plan& plan, const KernelArguments& call, const Bundle& bundle,
                       CUstream stream) const {
  return launch(plan, 1, {&call, &bundle}, stream);
}

Status Kernels::launch(const Plan& plan, std::span<const KernelArguments> images, CUstream stream) const {
  ImageArguments arguments;
  std::ranges::copy(images, arguments.calls);
  return launch(plan, static_cast<unsigned int>(images.size()), {&arguments}, stream);
}

Status Kernels::launch_trial_write(const KernelArguments& call, CUstream stream) const {
  void* parameters[] = {const_cast<KernelArguments*>(&call)};
  return driver_.call(&Driver::launch_kernel, trial_write_, 1U, 1U, 1U, unsigned{kMaxRanks}, 1U, 1U, 0U,
                      stream, parameters, nullptr);
}

Status Kernels::launch(const Plan& plan, unsigned int rows, std::array<const void*, 2> parameters,
                       CUstream stream) const {
  return driver_.call(&Driver::launch_kernel, algorithms_[static_cast<std::size_t>(plan.algorithm)],
                      plan.blocks, rows, 1U, unsigned{kBlockThreads}, 1U, 1U, 0U, stream,
                      const_cast<void**>(parameters.data()), nullptr);
}

}  // namespace weft::coll::gpu
