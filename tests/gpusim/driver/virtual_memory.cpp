// Virtual memory management, within one process. Each mapped piece is an allocation of its own, and the bytes
// of a reservation's pieces lie side by side, so that a copy can span them.

#include <sys/mman.h>

#include <bit>
#include <span>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/arena.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

constexpr std::size_t kGranularity = 2 << 20;

struct PhysicalMemory {
  Context* context;
  Descriptor file;
  std::size_t size_bytes;
};

struct Reservation {
  Window window;
  std::uint64_t arena_base;  // before alignment
};

struct VirtualMemory {
  HandleTable<CUmemGenericAllocationHandle, PhysicalMemory> handles;
  std::map<std::uint64_t, Reservation> reservations;
};

VirtualMemory& virtual_memory() {
  return instance<VirtualMemory>();
}

void require_granular(std::size_t size_bytes) {
  require(size_bytes > 0 && size_bytes % kGranularity == 0);
}

Context& context_at(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
  return primary_context(location.id);
}

const Window& reservation_around(std::uint64_t address, std::size_t size_bytes) {
  const auto above = virtual_memory().reservations.upper_bound(address);
  require(above != virtual_memory().reservations.begin());
  require(std::prev(above)->second.window.holds(address, size_bytes));
  return std::prev(above)->second.window;
}

// Fails the call unless whole pieces cover exactly this range.
std::vector<AllocationPointer> pieces_of(std::uint64_t start, std::size_t size_bytes) {
  reservation_around(start, size_bytes);
  std::vector<AllocationPointer> pieces;
  for (std::uint64_t next = start; next != start + size_bytes; next += pieces.back()->window.size_bytes) {
    pieces.push_back(allocations().find(next));
    require(pieces.back() != nullptr && pieces.back()->window.base == next && next < start + size_bytes);
  }
  return pieces;
}

void* map_nothing(void* data, std::size_t size_bytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (data != nullptr ? MAP_FIXED : 0);
  data = mmap(data, size_bytes, PROT_NONE, flags, -1, 0);
  require(data != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return data;
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuMemGetAllocationGranularity(std::size_t* granularity, const CUmemAllocationProp* /*properties*/,
                                       CUmemAllocationGranularity_flags /*option*/) {
  return call([&] { give(granularity, kGranularity); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size_bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return call([&] {
    require(handle != nullptr && properties != nullptr && flags == 0);
    require(properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
    require_granular(size_bytes);
    Context& context = context_at(properties->location);
    require(size_bytes <= allocations().free_bytes(context), CUDA_ERROR_OUT_OF_MEMORY);
    *handle = virtual_memory().handles.add(std::make_shared<PhysicalMemory>(
        PhysicalMemory{&context, create_memory_file(size_bytes), size_bytes}));
    ++driver().counters.allocations;
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return call([&] { virtual_memory().handles.remove(handle); });
}

CUresult cuMemAddressReserve(CUdeviceptr* pointer, std::size_t size_bytes, std::size_t alignment,
                             CUdeviceptr /*hint*/, unsigned long long flags) {
  return call([&] {
    require(pointer != nullptr && flags == 0 && std::popcount(alignment) <= 1);
    require_granular(size_bytes);
    require(size_bytes <= Arena::kBytes && alignment <= Arena::kBytes, CUDA_ERROR_OUT_OF_MEMORY);
    alignment = std::max(alignment, kGranularity);
    const std::uint64_t arena_base = instance<Arena>().take(size_bytes + alignment);
    *pointer = (arena_base + alignment - 1) / alignment * alignment;
    auto* data = static_cast<std::byte*>(map_nothing(nullptr, size_bytes));
    virtual_memory().reservations[*pointer] = {{*pointer, size_bytes, data}, arena_base};
  });
}

CUresult cuMemAddressFree(CUdeviceptr pointer, std::size_t size_bytes) {
  return call([&] {
    const Window window = reservation_around(pointer, size_bytes);
    require(window.size_bytes == size_bytes && allocations().find_overlap(pointer, size_bytes) == nullptr);
    munmap(window.data, size_bytes);
    instance<Arena>().give_back(virtual_memory().reservations.extract(pointer).mapped().arena_base);
  });
}

CUresult cuMemMap(CUdeviceptr pointer, std::size_t size_bytes, std::size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return call([&] {
    const PhysicalMemory& memory = *virtual_memory().handles.find(handle);
    require(offset == 0 && flags == 0 && size_bytes == memory.size_bytes && pointer % kGranularity == 0);
    const Window& reservation = reservation_around(pointer, size_bytes);
    require(allocations().find_overlap(pointer, size_bytes) == nullptr);
    auto piece = std::make_shared<Allocation>(Allocation::kMapped, *memory.context);
    piece->window = {pointer, size_bytes, reservation.data + (pointer - reservation.base)};
    piece->reservation = reservation;
    require(mmap(piece->window.data, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                 memory.file.get(), 0) != MAP_FAILED,
            CUDA_ERROR_OUT_OF_MEMORY);
    allocations().add(std::move(piece));
  });
}

CUresult cuMemSetAccess(CUdeviceptr pointer, std::size_t size_bytes, const CUmemAccessDesc* grants,
                        std::size_t count) {
  return call([&] {
    require(grants != nullptr);
    for (const AllocationPointer& piece : pieces_of(pointer, size_bytes)) {
      for (const CUmemAccessDesc& grant : std::span(grants, count)) {
        require(grant.flags != CU_MEM_ACCESS_FLAGS_PROT_READ, CUDA_ERROR_NOT_SUPPORTED);
        const Context& user = context_at(grant.location);
        require(&user == piece->context || machine().peer_access != PeerAccess::kNone,
                CUDA_ERROR_INVALID_DEVICE);
        piece->granted_devices[user.device] = grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
      }
    }
  });
}

CUresult cuMemUnmap(CUdeviceptr pointer, std::size_t size_bytes) {
  return call([&] {
    for (const AllocationPointer& piece : pieces_of(pointer, size_bytes)) {
      synchronize(*piece->context);
      map_nothing(piece->window.data, piece->window.size_bytes);
      allocations().remove(*piece);
    }
  });
}
