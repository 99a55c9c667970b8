#include <algorithm>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/module.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

CUresult result_of(Fault::Kind kind) {
  switch (kind) {
    case Fault::kIllegalAddress:
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Fault::kMisalignedAddress:
      return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Fault::kAssertion:
      return CUDA_ERROR_ASSERT;
    default:
      return CUDA_ERROR_LAUNCH_FAILED;
  }
}

// One launch, from the call until its end.
class RunningKernel final : public Environment {
 public:
  RunningKernel(std::shared_ptr<Kernel> kernel, Launch launch)
      : kernel_(std::move(kernel)), context_(*kernel_->module().context), launch_(std::move(launch)) {}

  void run() {
    if (const std::optional<Fault> fault = execute(launch_, *this)) {
      complain(fault->message);
      CUresult healthy = CUDA_SUCCESS;
      context_.fault.compare_exchange_strong(healthy, result_of(fault->kind));
    }
  }

  Window find_global(std::uint64_t address) override {
    for (const AllocationPointer& allocation : used_) {
      if (allocation->window.holds(address, 1)) {
        return allocation->window;
      }
    }
    const std::lock_guard lock(driver().mutex);
    AllocationPointer allocation = allocations().find(address);
    if (allocation == nullptr || !allocation->refusal_for(context_).empty()) {
      return {};
    }
    return used_.emplace_back(std::move(allocation))->window;
  }

  std::string explain(std::uint64_t address) override {
    constexpr std::uint64_t kNearBytes = 1 << 20;
    const std::lock_guard lock(driver().mutex);
    const AllocationPointer below = allocations().find_below(address);
    if (below == nullptr || address - below->window.base > below->window.size_bytes + kNearBytes) {
      return "it is in no device, managed or pinned allocation";
    }
    if (std::string refusal = below->refusal_for(context_);
        below->window.holds(address, 1) && !refusal.empty()) {
      return refusal;
    }
    return concat("it is at offset ", address - below->window.base, " from an allocation of ",
                  below->window.size_bytes, " bytes");
  }

  bool is_cancelled() override { return context_.fault != CUDA_SUCCESS; }

 private:
  std::shared_ptr<Kernel> kernel_;
  Context& context_;
  Launch launch_;
  std::vector<AllocationPointer> used_;
};

}  // namespace

void run_kernel(std::shared_ptr<Kernel> kernel, Launch launch) {
  RunningKernel(std::move(kernel), std::move(launch)).run();
}

}  // namespace weft::gpusim
