// Allocating and freeing.

#include <bit>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

template <class Pointer>
void allocate(Pointer* result, Allocation::Kind kind, Context& context, std::size_t size_bytes) {
  require(result != nullptr);
  require_capture_mode_allows();
  *result = std::bit_cast<Pointer>(allocations().allocate(kind, context, size_bytes)->window.base);
}

// As on a real card, this waits for the whole device.
void release(const AllocationPointer& allocation) {
  require_capture_mode_allows();
  synchronize(*allocation->context);
  allocations().free(*allocation);
}

void require_managed(CUdeviceptr pointer, std::size_t size_bytes) {
  const AllocationPointer allocation = allocations().find(pointer);
  require(allocation != nullptr && allocation->kind == Allocation::kManaged &&
          allocation->window.holds(pointer, size_bytes));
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

CUresult cuMemAllocPitch(CUdeviceptr* pointer, std::size_t* pitch, std::size_t row_bytes, std::size_t rows,
                         unsigned element_bytes) {
  constexpr std::size_t kRowAlignment = 512;
  return call([&] {
    require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
    require(row_bytes <= machine().memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    give(pitch, (row_bytes + kRowAlignment - 1) / kRowAlignment * kRowAlignment);
    std::size_t size_bytes = 0;
    require(!__builtin_mul_overflow(*pitch, rows, &size_bytes), CUDA_ERROR_OUT_OF_MEMORY);
    allocate(pointer, Allocation::kDevice, current_context(), size_bytes);
  });
}

// Managed memory has one place in the simulator, so these two only check their arguments.
CUresult cuMemPrefetchAsync(CUdeviceptr pointer, std::size_t size_bytes, CUmemLocation /*location*/,
                            unsigned flags, CUstream stream) {
  return call([&] {
    require(flags == 0);
    require_managed(pointer, size_bytes);
    require_not_captured(*find_stream(stream));
  });
}

CUresult cuMemAdvise(CUdeviceptr pointer, std::size_t size_bytes, CUmem_advise /*advice*/,
                     CUmemLocation /*location*/) {
  return call([&] { require_managed(pointer, size_bytes); });
}

CUresult cuMemFree(CUdeviceptr pointer) {
  return call([&] {
    if (pointer != 0) {
      release(
          allocations().find_base(pointer, {Allocation::kDevice, Allocation::kPool, Allocation::kManaged}));
    }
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
      release(allocations().find_base(reinterpret_cast<std::uint64_t>(pointer), {Allocation::kPinned}));
    }
  });
}

CUresult cuMemHostRegister(void* pointer, std::size_t size_bytes, unsigned flags) {
  return call([&] {
    require((flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) == 0,
            CUDA_ERROR_NOT_SUPPORTED);
    require_capture_mode_allows();
    allocations().register_host(current_context(), pointer, size_bytes);
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return call([&] {
    release(allocations().find_base(reinterpret_cast<std::uint64_t>(pointer), {Allocation::kRegistered},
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
    give_if_wanted(free_bytes, ledger().free_bytes(card_of(current_context().device)));
    give_if_wanted(total_bytes, machine().memory_bytes);
  });
}
