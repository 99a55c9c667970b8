#include <algorithm>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/module.h"
#include "tests/gpusim/driver/stream.h"
#include "tests/gpusim/driver/tenancy.h"

namespace weft::gpusim {
namespace {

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

// The barrier of a cooperative grid. It is as good as new after each launch.
std::shared_ptr<Allocation> create_grid_workspace(Context& context, const Launch& launch) {
  constexpr std::size_t kWorkspaceBytes = 8;
  const std::uint64_t most_blocks = machine().multiprocessors * blocks_per_multiprocessor(launch);
  if (volume(launch.grid) > most_blocks) {
    refuse(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
           concat("the grid has ", volume(launch.grid), " blocks, but the card holds ", most_blocks));
  }
  const AllocationPointer workspace = allocations().allocate(Allocation::kVariable, context, kWorkspaceBytes);
  return {workspace.get(), [workspace](Allocation*) { allocations().remove(*workspace); }};
}

Step kernel_step(const CUDA_KERNEL_NODE_PARAMS& given, bool is_cooperative = false) {
  if (given.extra != nullptr) {
    unsupported("a launch with its arguments in `extra`");
  }
  const auto kernel = find_kernel(given.func);
  Launch launch{.program = &kernel->program(),
                .multiprocessors = machine().multiprocessors,
                .grid = {given.gridDimX, given.gridDimY, given.gridDimZ},
                .block = {given.blockDimX, given.blockDimY, given.blockDimZ},
                .dynamic_shared_bytes = given.sharedMemBytes,
                .parameters = pack_parameters(kernel->syntax(), given.kernelParams)};
  require(fits(launch.grid, kLargestGrid) && fits(launch.block, kLargestBlock));
  require(fits_block(*kernel, volume(launch.block), given.sharedMemBytes));
  const auto workspace = is_cooperative ? create_grid_workspace(*kernel->module().context, launch) : nullptr;
  const auto run = [kernel, launch, workspace](Stream& stream) {
    Launch fresh = launch;
    fresh.grid_workspace = workspace != nullptr ? workspace->window.base : 0;
    Tenancy tenancy(*kernel->module().context, fresh, stream.pulse());
    fresh.card = &tenancy;
    run_kernel(kernel, fresh);
  };
  return step_of(CU_GRAPH_NODE_TYPE_KERNEL,
                 {concat("kernel ", kernel->syntax().name), run, {{&Counters::launches, 1}}});
}

void launch_in(CUstream handle, const CUDA_KERNEL_NODE_PARAMS& given, bool is_cooperative) {
  const auto stream = find_stream(handle);
  const Context& home = *find_kernel(given.func)->module().context;
  if (&home != &stream->context() || &home != &current_context()) {
    refuse(CUDA_ERROR_INVALID_HANDLE,
           concat("wrong context: the kernel belongs to a context of device ", home.device, ", not to ",
                  &home != &stream->context() ? concat("that of ", stream->name())
                                              : "the thread's current one"));
  }
  submit(*stream, kernel_step(given, is_cooperative));
  if (machine().launches_block && !capture_point(*stream)) {
    stream->tail().wait();
    home.require_healthy();
  }
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return call([&] {
    launch_in(stream,
              {function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, arguments, extra},
              false);
  });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z,
                                   unsigned shared_bytes, CUstream stream, void** arguments) {
  return call([&] {
    launch_in(stream, {function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, arguments},
              true);
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              std::size_t count, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return call([&] {
    require(parameters != nullptr);
    add_node(node, graph, dependencies, count, kernel_step(*parameters));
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
