// Allocating and freeing.

#include <algorithm>
#include <bit>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

template <class Pointer>
void allocate(Pointer* result, Allocation::Kind kind, Context& context, std::size_t size_bytes) {
  require(result != nullptr);
  *result = std::bit_cast<Pointer>(allocations().allocate(kind, context, size_bytes)->window.base);
}

AllocationPointer find_base(std::uint64_t address, std::initializer_list<Allocation::Kind> kinds,
                            CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  AllocationPointer allocation = allocations().find(address);
  require(allocation != nullptr && allocation->window.base == address, otherwise);
  require(std::count(kinds.begin(), kinds.end(), allocation->kind) != 0, otherwise);
  return allocation;
}

// As on a real card, this waits for the whole device.
void release(const AllocationPointer& allocation) {
  synchronize(*allocation->context);
  allocations().remove(*allocation);
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuMemAlloc(CUdeviceptr* pointer, std::size_t size_bytes) {
  return call([&] { allocate(pointer, Allocation::kDevice, current_context(), size_bytes); });
}

CUresult cuMemAllocManaged(CUdeviceptr* pointer, std::size_t size_bytes, unsigned flags) {
  return call([&] {
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    allocate(pointer, Allocation::kManaged, current_context(), size_bytes);
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* pointer, std::size_t size_bytes, CUstream stream) {
  return call([&] { allocate(pointer, Allocation::kPool, find_stream(stream)->context(), size_bytes); });
}

CUresult cuMemFree(CUdeviceptr pointer) {
  return call([&] {
    if (pointer != 0) {
      release(find_base(pointer, {Allocation::kDevice, Allocation::kPool, Allocation::kManaged}));
    }
  });
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  return call([&] {
    find_stream(stream)->enqueue([allocation = find_base(pointer, {Allocation::kDevice, Allocation::kPool})] {
      call([&] { allocations().remove(*allocation); });
    });
  });
}

CUresult cuMemHostAlloc(void** pointer, std::size_t size_bytes, unsigned flags) {
  return call([&] {
    require((flags &
             ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)) == 0);
    allocate(pointer, Allocation::kPinned, current_context(), size_bytes);
  });
}

CUresult cuMemAllocHost(void** pointer, std::size_t size_bytes) {
  return cuMemHostAlloc(pointer, size_bytes, 0);
}

CUresult cuMemFreeHost(void* pointer) {
  return call([&] {
    if (pointer != nullptr) {
      release(find_base(reinterpret_cast<std::uint64_t>(pointer), {Allocation::kPinned}));
    }
  });
}

CUresult cuMemHostRegister(void* pointer, std::size_t size_bytes, unsigned flags) {
  return call([&] {
    require((flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) == 0,
            CUDA_ERROR_NOT_SUPPORTED);
    allocations().register_host(current_context(), pointer, size_bytes);
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return call([&] {
    release(find_base(reinterpret_cast<std::uint64_t>(pointer), {Allocation::kRegistered},
                      CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED));
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* device_pointer, void* pointer, unsigned flags) {
  return call([&] {
    current_context();
    const auto address = reinterpret_cast<std::uint64_t>(pointer);
    const AllocationPointer allocation = allocations().find(address);
    require(flags == 0 && allocation != nullptr && allocation->is_on_host());
    give(device_pointer, address);
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, std::size_t* size_bytes, CUdeviceptr pointer) {
  return call([&] {
    current_context();
    const AllocationPointer allocation = allocations().find(pointer);
    require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
    give_if_wanted(base, allocation->window.base);
    give_if_wanted(size_bytes, allocation->window.size_bytes);
  });
}

CUresult cuMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  return call([&] {
    give_if_wanted(free_bytes, allocations().free_bytes(current_context()));
    give_if_wanted(total_bytes, machine().memory_bytes);
  });
}
