#include <algorithm>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"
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
    stream->enqueue([kernel, launch]() mutable {
      Tenancy tenancy(*kernel->module().context, launch);
      launch.card = &tenancy;
      run_kernel(kernel, launch);
    });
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
