#include "device/exports.h"

#include "device/pointer.h"
#include "host/base/bytes.h"

namespace weft::device {

Result<Export> Exports::find_or_make(const Context& context, const void* address, std::size_t size_bytes) {
  // A look costs a query for each export, so it waits until it may find about as much.
  constexpr std::size_t kBytesWorthAQuery = 256 * kKiB;
  constexpr std::size_t kLeastCountedBytes = 16 * kKiB;

  const Driver& driver = context.driver();
  const Allocation allocation = allocation_of(driver, address);
  if (allocation.kind != MemoryKind::kDevice) {
    return error(Code::kUnsupported, "CUDA IPC does not cover ", name_of(allocation.kind), " memory");
  }
  if (!allocation.holds(address, size_bytes)) {
    return error(Code::kUnsupported, "the buffer does not lie within one allocation");
  }
  if (const auto known = by_id_.find(allocation.buffer_id); known != by_id_.end()) {
    return known->second;
  }

  Export made{
      .base = allocation.base, .size_bytes = allocation.size_bytes, .buffer_id = allocation.buffer_id};
  const CurrentContext current = context.enter();
  WEFT_TRY(driver.call(&Driver::ipc_get_mem_handle, &made.handle, made.base));
  bytes_since_look_ += std::max(allocation.size_bytes, kLeastCountedBytes);
  if (bytes_since_look_ >= by_id_.size() * kBytesWorthAQuery) {
    look_for_freed(driver);
  }
  by_id_.emplace(made.buffer_id, made);
  return made;
}

void Exports::look_for_freed(const Driver& driver) {
  bytes_since_look_ = 0;
  std::erase_if(by_id_, [&](const auto& entry) {
    const Export& exported = entry.second;
    const bool is_freed = examine(driver, as_pointer(exported.base)).buffer_id != exported.buffer_id;
    if (is_freed) {
      freed_.push_back(exported);
    }
    return is_freed;
  });
}

}  // namespace weft::device
