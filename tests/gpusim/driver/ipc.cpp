// A handle names the exporter's descriptor of the allocation's file, which the importer opens through /proc.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

static_assert(sizeof(Export) <= sizeof(CUipcMemHandle));

std::uint64_t inode_of(const Descriptor& file) {
  struct stat status {};
  require(fstat(file.get(), &status) == 0, CUDA_ERROR_INVALID_HANDLE);
  return status.st_ino;
}

// Fails the call if an earlier allocation at the exporter's address is still mapped.
AllocationPointer find_mapping(const Context& context, const Export& source) {
  for (const auto& [base, allocation] : allocations().all()) {
    if (allocation->context == &context && allocation->source.process == source.process &&
        allocation->source.base == source.base) {
      require(allocation->source.inode == source.inode, CUDA_ERROR_ALREADY_MAPPED);
      return allocation;
    }
  }
  return nullptr;
}

AllocationPointer map_export(Context& context, const Export& source) {
  const bool is_remote = source.card != card_of(context.device);
  require(!is_remote || machine().peer_access != PeerAccess::kNone, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  const std::string path = concat("/proc/", source.process, "/fd/", source.descriptor);
  // If the allocation is gone, the descriptor may now be some other file, which must not be opened.
  const Descriptor location(open(path.c_str(), O_PATH | O_CLOEXEC));
  require(inode_of(location) == source.inode, CUDA_ERROR_INVALID_HANDLE);
  const Descriptor file(open(concat("/proc/self/fd/", location.get()).c_str(), O_RDWR | O_CLOEXEC));
  require(static_cast<bool>(file), CUDA_ERROR_INVALID_HANDLE);

  const bool loses_writes = is_remote && machine().peer_access == PeerAccess::kLosesWrites;
  AllocationPointer allocation = allocations().map_file(context, file.get(), source.size_bytes, loses_writes);
  allocation->source = source;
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
    const Export source{.process = getpid(),
                        .descriptor = allocation->file.get(),
                        .card = card_of(allocation->context->device),
                        .inode = inode_of(allocation->file),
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
    require(pointer != nullptr && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && source.process > 0);
    require(source.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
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
    if (--allocation->opens == 0) {
      synchronize(*allocation->context);
      allocations().remove(*allocation);
    }
  });
}
