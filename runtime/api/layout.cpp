#include "weft/layout.h"

#include <vector>

#include "host/layout/builders.h"
#include "host/layout/cursor.h"
#include "host/layout/pack.h"
#include "host/memory/copy.h"
#include "runtime/api/call.h"
#include "runtime/running.h"

namespace weft {
namespace {

LayoutPtr built(const char* call, Result<LayoutPtr> layout) {
  if (!layout.ok()) {
    detail::throw_error(call, layout.status());
  }
  return *layout;
}

View checked_view(const char* call, const void* origin, const FlatLayout& layout, std::size_t first_byte,
                  std::size_t length) {
  if (first_byte > layout.size_bytes() || length > layout.size_bytes() - first_byte) {
    detail::throw_error(call, error(Code::kOutOfRange, length, " bytes from byte ", first_byte,
                                    " lie outside a layout of ", layout.size_bytes(), " bytes"));
  }
  if (origin == nullptr && length != 0) {
    detail::throw_error(call, error(Code::kInvalidArgument, "the origin is a null pointer"));
  }
  return view_of(origin, layout, 1);
}

// False, with nothing done, if both sides are on the host. That is for any thread to ask, also where only one
// may call the runtime: the lane has no lock then, and its guard must not be touched.
bool copy_with_gpu(const char* call, Spot to, Spot from, std::size_t size_bytes) {
  const std::shared_ptr<runtime::Instance> instance = runtime::instance_with_gpu_support();
  if (instance == nullptr || size_bytes == 0) {
    return false;
  }
  Lane& lane = instance->lane();
  std::optional<LaneGuard> guard;
  if (lane.lock().is_enabled()) {
    guard.emplace(lane);
  }
  to.view.space = instance->classify(first_byte(to.view), size_bytes).space;
  from.view.space = instance->classify(first_byte(from.view), size_bytes).space;
  if (to.view.on_host() && from.view.on_host()) {
    return false;
  }
  const LaneGuard caller(lane);
  Status status = instance->check_may_block();
  if (status.ok()) {
    CopyRequest request;
    start_copy(to, from, size_bytes, request);
    status = lane.wait(request);
  }
  if (!status.ok()) {
    detail::throw_error(call, status);
  }
  return true;
}

}  // namespace

Layout Layout::contiguous(std::size_t size_bytes) {
  return Layout(built("Layout::contiguous", bytes_layout(size_bytes)));
}

Layout Layout::strided(std::size_t count, std::size_t block_bytes, std::ptrdiff_t stride_bytes) {
  return strided({Dimension{count, stride_bytes}}, block_bytes);
}

Layout Layout::strided(std::span<const Dimension> dimensions, std::size_t block_bytes) {
  LayoutPtr layout = built("Layout::strided", bytes_layout(block_bytes));
  for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend(); ++dimension) {
    layout = built("Layout::strided", repeated_layout(*layout, dimension->count, dimension->stride_bytes));
  }
  return Layout(layout);
}

Layout Layout::strided(std::initializer_list<Dimension> dimensions, std::size_t block_bytes) {
  return strided(std::span(dimensions), block_bytes);
}

Layout Layout::indexed(std::span<const Block> blocks) {
  std::vector<LayoutBlock> runs;
  runs.reserve(blocks.size());
  for (const Block& block : blocks) {
    runs.push_back({block.offset_bytes, block.size_bytes});
  }
  return Layout(built("Layout::indexed", indexed_layout(*contiguous(1).flat_, runs)));
}

Layout Layout::indexed(std::initializer_list<Block> blocks) {
  return indexed(std::span(blocks));
}

Layout Layout::nested(std::span<const Field> fields) {
  std::vector<LayoutField> members;
  members.reserve(fields.size());
  for (const Field& field : fields) {
    members.push_back({field.offset_bytes, 1, field.layout.flat_.get()});
  }
  return Layout(built("Layout::nested", struct_layout(members)));
}

Layout Layout::nested(std::initializer_list<Field> fields) {
  return nested(std::span(fields));
}

Layout Layout::repeated(std::size_t count) const {
  return repeated(count, extent_bytes());
}

Layout Layout::repeated(std::size_t count, std::ptrdiff_t stride_bytes) const {
  return Layout(built("Layout::repeated", repeated_layout(*flat_, count, stride_bytes)));
}

Layout Layout::repeated_at(std::span<const std::ptrdiff_t> offsets_bytes) const {
  std::vector<LayoutBlock> copies;
  copies.reserve(offsets_bytes.size());
  for (const std::ptrdiff_t offset : offsets_bytes) {
    copies.push_back({offset, 1});
  }
  return Layout(built("Layout::repeated_at", indexed_layout(*flat_, copies)));
}

Layout Layout::with_extent(std::ptrdiff_t extent_bytes) const {
  return Layout(built("Layout::with_extent", resized_layout(*flat_, 0, extent_bytes)));
}

std::size_t Layout::size_bytes() const {
  return flat_->size_bytes();
}

std::ptrdiff_t Layout::extent_bytes() const {
  return flat_->extent();
}

std::ptrdiff_t Layout::begin_offset() const {
  return flat_->true_bounds().begin;
}

std::ptrdiff_t Layout::end_offset() const {
  return flat_->true_bounds().end;
}

void Layout::pack(const void* origin, std::span<std::byte> packed, std::size_t first_byte) const {
  const View view = checked_view("Layout::pack", origin, *flat_, first_byte, packed.size());
  if (!copy_with_gpu("Layout::pack", {Buffer::host(packed)}, {view, first_byte}, packed.size())) {
    weft::pack(view, first_byte, packed);
  }
}

void Layout::unpack(void* origin, std::span<const std::byte> packed, std::size_t first_byte) const {
  const View view = checked_view("Layout::unpack", origin, *flat_, first_byte, packed.size());
  if (!copy_with_gpu("Layout::unpack", {view, first_byte}, {Buffer::host(packed)}, packed.size())) {
    weft::unpack(view, first_byte, packed);
  }
}

}  // namespace weft
