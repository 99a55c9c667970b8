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
    if (allocation == nullptr || !may_use(*allocation)) {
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
    if (below->window.holds(address, 1) && !may_use(*below)) {
      if (below->kind == Allocation::kMapped) {
        return concat("cuMemSetAccess has not opened it to device ", context_.device);
      }
      return concat("it belongs to device ", below->context->device, ", to which device ", context_.device,
                    " has not enabled peer access");
    }
    return concat("it is at offset ", address - below->window.base, " from an allocation of ",
                  below->window.size_bytes, " bytes");
  }

  bool is_cancelled() override { return context_.fault != CUDA_SUCCESS; }

 private:
  bool may_use(const Allocation& allocation) const {
    if (allocation.kind == Allocation::kMapped) {
      return allocation.granted_devices[context_.device];
    }
    const bool is_peer_mapped =
        allocation.kind != Allocation::kPool && context_.enabled_peers[allocation.context->device];
    return !allocation.is_hidden_from_cpu() || allocation.context == &context_ || is_peer_mapped;
  }

  std::shared_ptr<Kernel> kernel_;
  Context& context_;
  Launch launch_;
  std::vector<AllocationPointer> used_;
};

bool fits(const Extent& extent, const unsigned (&largest)[3]) {
  return volume(extent) > 0 && std::equal(extent.begin(), extent.end(), largest, std::less_equal<>());
}

bool fits_block(Kernel& kernel, std::uint64_t threads, std::size_t dynamic_shared_bytes) {
  return threads <= kernel.most_threads() && dynamic_shared_bytes <= kSharedBytesPerBlock &&
         kernel.program().shared_bytes + dynamic_shared_bytes <= kSharedBytesPerBlock;
}

std::vector<std::byte> pack_parameters(const ptx::Function& kernel, void** arguments) {
  std::vector<std::byte> packed;
  std::size_t size_bytes = 0;
  for (const ptx::Variable& parameter : kernel.parameters) {
    require(arguments != nullptr);
    const std::size_t offset = place(parameter, size_bytes);
    packed.resize(size_bytes);
    std::memcpy(packed.data() + offset, *arguments++, parameter.size_bytes);
  }
  return packed;
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** arguments, void** extra) {
  if (extra != nullptr) {
    unsupported("cuLaunchKernel with its arguments in `extra`");
  }
  return call([&] {
    const auto stream = find_stream(stream_handle);
    const auto kernel = find_kernel(function);
    require(kernel->module().context == &stream->context(), CUDA_ERROR_INVALID_HANDLE);
    Launch launch{.program = &kernel->program(),
                  .multiprocessors = machine().multiprocessors,
                  .grid = {grid_x, grid_y, grid_z},
                  .block = {block_x, block_y, block_z},
                  .dynamic_shared_bytes = shared_bytes,
                  .parameters = pack_parameters(kernel->syntax(), arguments)};
    require(fits(launch.grid, kLargestGrid) && fits(launch.block, kLargestBlock));
    require(fits_block(*kernel, volume(launch.block), shared_bytes));
    ++driver().counters.launches;
    stream->enqueue(
        [running = std::make_shared<RunningKernel>(kernel, std::move(launch))] { running->run(); });
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     std::size_t shared_bytes) {
  return call([&] {
    require(threads > 0);
    const auto kernel = find_kernel(function);
    const int resident =
        resident_blocks_per_multiprocessor(threads, kernel->program().shared_bytes + shared_bytes);
    give(blocks, fits_block(*kernel, threads, shared_bytes) ? resident : 0);
  });
}
