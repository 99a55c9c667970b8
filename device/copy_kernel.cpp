#include "device/copy_kernel.h"

#include <algorithm>

extern "C" const unsigned char weft_copy_kernel_image[];

namespace weft::device {
namespace {

// A quarter of the threads that a multiprocessor holds. Blocks do not wait for each other, so room for one is
// enough.
constexpr std::size_t kBlocksPerMultiprocessor = 2;

}  // namespace

Result<std::unique_ptr<CopyKernel>> CopyKernel::load(const Context& context, CUstream stream,
                                                     std::size_t table_pieces) {
  std::unique_ptr<CopyKernel> kernel(new CopyKernel(context, stream, table_pieces));
  WEFT_TRY(context.load(kernel->module_, weft_copy_kernel_image));
  WEFT_TRY(context.driver().call(&Driver::module_get_function, &kernel->function_, kernel->module_.get(),
                                 "weft_copy_layouts"));
  WEFT_TRY(context.allocate(kernel->table_, table_pieces * sizeof(Piece)));
  return kernel;
}

std::size_t CopyKernel::prepare(const Spot& to, const Spot& from, std::size_t size_bytes,
                                Piece* pinned_table) {
  std::size_t listed_pieces = 0;
  const auto describe = [&](CopySide& side, const Spot& spot, std::size_t room) {
    if (fits_inline(spot.view)) {
      describe_inline(side, spot);
      return;
    }
    const Listing listing = describe_in_table(side, spot, size_bytes, {pinned_table + listed_pieces, room});
    side.table = reinterpret_cast<const Piece*>(table_.get()) + listed_pieces;
    listed_pieces += listing.pieces;
    size_bytes = listing.size_bytes;
  };
  describe(arguments_.to, to, fits_inline(from.view) ? table_pieces_ : table_pieces_ / 2);
  describe(arguments_.from, from, table_pieces_ - listed_pieces);
  arguments_.size_bytes = size_bytes;
  listed_ = {pinned_table, listed_pieces};
  return size_bytes;
}

Status CopyKernel::launch() {
  const Driver& driver = context_.driver();
  if (!listed_.empty()) {
    WEFT_TRY(driver.call(&Driver::memcpy_async, table_.get(), device_address(listed_.data()),
                         listed_.size_bytes(), stream_));
  }
  const auto blocks =
      static_cast<unsigned int>(std::min(divide_up(arguments_.size_bytes, kCopyThreads * kChunkBytes),
                                         kBlocksPerMultiprocessor * context_.multiprocessors()));
  void* parameters[] = {&arguments_};
  return driver.call(&Driver::launch_kernel, function_, blocks, 1U, 1U, kCopyThreads, 1U, 1U, 0U, stream_,
                     parameters, nullptr);
}

}  // namespace weft::device
