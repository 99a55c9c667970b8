#pragma once

#include <memory>
#include <span>

#include "device/context.h"
#include "device/copy_side.h"

namespace weft::device {

// The kernel that copies between layouts, loaded into one context for use on one stream. Every call needs
// that context to be current.
class CopyKernel {
 public:
  // `table_pieces` bounds how much of two irregular layouts one launch takes.
  static Result<std::unique_ptr<CopyKernel>> load(const Context& context, CUstream stream,
                                                  std::size_t table_pieces);

  // Describes a copy of `size_bytes`, or fewer, between views that kernels can reach, and returns how many.
  // Unless both fit inline, `pinned_table` has room for `table_pieces` and is in use until the copy has
  // ended.
  std::size_t prepare(const Spot& to, const Spot& from, std::size_t size_bytes, Piece* pinned_table);
  // Queues the copy that was prepared last.
  Status launch();

 private:
  CopyKernel(const Context& context, CUstream stream, std::size_t table_pieces)
      : context_(context), stream_(stream), table_pieces_(table_pieces) {}

  const Context& context_;
  CUstream stream_;
  std::size_t table_pieces_;
  Owned<CUmodule> module_;
  CUfunction function_ = nullptr;
  // Every thread searches the table, which would be slow across the bus. The stream orders its uses.
  Owned<CUdeviceptr> table_;
  CopyArguments arguments_;
  std::span<Piece> listed_;
};

}  // namespace weft::device
