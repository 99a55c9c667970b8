// Memory handles. A handle names the allocation's file and its charge.

#include <cstring>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

static_assert(sizeof(Export) <= sizeof(CUipcMemHandle));

// Fails the call if an earlier allocation at the exporter's address is still mapped.
AllocationPointer find_mapping(const Context& context, const Export& source) {
  for (const auto& [base, allocation] : allocations().all()) {
    if (allocation->context == &context && allocation->source.file.process == source.file.process &&
        allocation->source.base == source.base) {
      require(allocation->source.file.inode == source.file.inode, CUDA_ERROR_ALREADY_MAPPED);
      return allocation;
    }
  }
  return nullptr;
}

AllocationPointer map_export(Context& context, const Export& source) {
  const Descriptor file = open_published(source.file);
  const bool is_remote = source.card != card_of(context.device);
  require(!is_remote || machine().peer_access != PeerAccess::kNone, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  const bool loses_writes = is_remote && machine().peer_access == PeerAccess::kLosesWrites;
  AllocationPointer allocation = allocations().map_file(context, file.get(), source.size_bytes, loses_writes);
  allocation->source = source;
  allocation->charge = ledger().join(source.charge);
  ++driver().counters.ipc_mappings;
  return allocation;
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr pointer) {
  return call([&] {
    current_context();
    const AllocationPointer allocation = allocations().find(pointer);
    require(allocation != nullptr && allocation->kind == Allocation::kDevice);
    const Export source{.file = publish(allocation->file),
                        .charge = allocation->charge->name(),
                        .card = card_of(allocation->context->device),
                        .base = allocation->window.base,
                        .size_bytes = allocation->window.size_bytes};
    give(handle, CUipcMemHandle{});
    std::memcpy(handle, &source, sizeof source);
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned flags) {
  return call([&] {
    Context& context = current_context();
    Export source;
    std::memcpy(static_cast<void*>(&source), &handle, sizeof source);
    require(pointer != nullptr && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && source.file.process > 0);
    require_capture_mode_allows();
    AllocationPointer allocation = find_mapping(context, source);
    if (allocation == nullptr) {
      allocation = map_export(context, source);
    }
    ++allocation->opens;
    *pointer = allocation->window.base;
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) {
  return call([&] {
    current_context();
    const AllocationPointer allocation = allocations().find(pointer);
    require(allocation != nullptr && allocation->opens > 0 && allocation->window.base == pointer);
    require_capture_mode_allows();
    if (--allocation->opens == 0) {
      drain_alone(*allocation->context, "closing an IPC mapping waits for its context");
      synchronize(*allocation->context);
      allocations().remove(*allocation);
    }
  });
}
