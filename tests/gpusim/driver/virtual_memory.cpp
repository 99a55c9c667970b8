// Virtual memory management. Each mapped piece is an allocation of its own, and the bytes
// of a reservation's pieces lie side by side, so that a copy can span them.

#include "tests/gpusim/driver/virtual_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <span>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/arena.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/multicast.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

// Follows the bytes in the file of exported memory, since a descriptor is all that an importer gets.
struct Trailer {
  std::uint64_t size_bytes;
  std::int64_t card;
  ChargeName charge;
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

CUmemGenericAllocationHandle add_handle(const std::shared_ptr<PhysicalMemory>& memory) {
  ++memory->handles;
  return virtual_memory().handles.add(memory);
}

std::shared_ptr<PhysicalMemory> import_memory(int descriptor) {
  struct stat status {};
  Trailer trailer{};
  require(fstat(descriptor, &status) == 0 && status.st_size > static_cast<off_t>(sizeof trailer));
  const off_t end = status.st_size - static_cast<off_t>(sizeof trailer);
  require(pread(descriptor, &trailer, sizeof trailer, end) == sizeof trailer &&
          trailer.size_bytes == static_cast<std::uint64_t>(end));
  const auto card = std::find(machine().cards.begin(), machine().cards.end(), trailer.card);
  require(card != machine().cards.end(), CUDA_ERROR_INVALID_DEVICE);
  note_sharing();
  const CUmemAllocationProp properties{
      .type = CU_MEM_ALLOCATION_TYPE_PINNED,
      .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
      .location = {CU_MEM_LOCATION_TYPE_DEVICE, static_cast<int>(card - machine().cards.begin())}};
  return std::make_shared<PhysicalMemory>(PhysicalMemory{properties,
                                                         Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)),
                                                         trailer.size_bytes, ledger().join(trailer.charge)});
}

AllocationPointer find_piece(std::uint64_t address) {
  AllocationPointer piece = allocations().find(address);
  require(piece != nullptr && piece->kind == Allocation::kMapped);
  return piece;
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

int duplicate(const Descriptor& file) {
  const int descriptor = fcntl(file.get(), F_DUPFD_CLOEXEC, 0);
  require(descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  return descriptor;
}

int export_memory(const PhysicalMemory& memory) {
  const Trailer trailer{memory.size_bytes, card_of(memory.properties.location.id),
                        memory.charge != nullptr ? memory.charge->name() : ChargeName()};
  require(pwrite(memory.file.get(), &trailer, sizeof trailer, static_cast<off_t>(memory.size_bytes)) ==
              sizeof trailer,
          CUDA_ERROR_OUT_OF_MEMORY);
  return duplicate(memory.file);
}

// A multicast object has no device of its own, so its mappings count as the first member's.
Context& owner_of(const PhysicalMemory& memory) {
  if (memory.multicast == nullptr) {
    return context_at(memory.properties.location);
  }
  memory.multicast->wait_for_all_cards();
  const std::vector<int>& cards = machine().cards;
  const auto member = std::ranges::find_if(cards, [&](int card) { return memory.multicast->has_card(card); });
  require(member != cards.end(), CUDA_ERROR_INVALID_DEVICE);
  return primary_context(static_cast<CUdevice>(member - cards.begin()));
}

}  // namespace

void require_granular(std::size_t size_bytes) {
  require(size_bytes > 0 && size_bytes % kGranularity == 0);
}

std::shared_ptr<PhysicalMemory> find_physical_memory(CUmemGenericAllocationHandle handle) {
  return virtual_memory().handles.find(handle);
}

CUmemGenericAllocationHandle add_handle(const std::shared_ptr<Multicast>& multicast) {
  const auto handle_types = static_cast<CUmemAllocationHandleType>(multicast->properties().handleTypes);
  return add_handle(
      std::make_shared<PhysicalMemory>(PhysicalMemory{.properties = {.requestedHandleTypes = handle_types},
                                                      .size_bytes = multicast->properties().size,
                                                      .multicast = multicast}));
}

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
    require(properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            CUDA_ERROR_NOT_SUPPORTED);
    require_granular(size_bytes);
    auto charge = ledger().charge(card_of(context_at(properties->location).device), size_bytes);
    *handle = add_handle(std::make_shared<PhysicalMemory>(
        PhysicalMemory{*properties, create_memory_file(size_bytes), size_bytes, std::move(charge)}));
    ++driver().counters.allocations;
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return call([&] {
    if (--virtual_memory().handles.find(handle)->handles == 0) {
      virtual_memory().handles.remove(handle);
    }
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* pointer) {
  return call([&] {
    require(handle != nullptr);
    *handle = add_handle(find_piece(reinterpret_cast<std::uint64_t>(pointer))->physical);
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                                CUmemGenericAllocationHandle handle) {
  return call([&] { give(properties, virtual_memory().handles.find(handle)->properties); });
}

CUresult cuMemExportToShareableHandle(void* result, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return call([&] {
    const PhysicalMemory& memory = *virtual_memory().handles.find(handle);
    require(result != nullptr && flags == 0 && type != CU_MEM_HANDLE_TYPE_NONE &&
            type == memory.properties.requestedHandleTypes);
    const int descriptor =
        memory.multicast != nullptr ? duplicate(memory.multicast->file()) : export_memory(memory);
    note_sharing();
    give(static_cast<int*>(result), descriptor);
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* descriptor,
                                        CUmemAllocationHandleType type) {
  return call([&] {
    require(handle != nullptr);
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
    const auto number = static_cast<int>(reinterpret_cast<std::intptr_t>(descriptor));
    const std::shared_ptr<Multicast> multicast = Multicast::import(number);
    *handle = multicast != nullptr ? add_handle(multicast) : add_handle(import_memory(number));
  });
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
    const std::shared_ptr<PhysicalMemory> memory = find_physical_memory(handle);
    require(offset == 0 && flags == 0 && size_bytes == memory->size_bytes && pointer % kGranularity == 0);
    Context& owner = owner_of(*memory);
    const Window& reservation = reservation_around(pointer, size_bytes);
    require(allocations().find_overlap(pointer, size_bytes) == nullptr);
    auto piece = std::make_shared<Allocation>(Allocation::kMapped, owner);
    piece->physical = memory;
    piece->window = {pointer, size_bytes, reservation.data + (pointer - reservation.base)};
    piece->reservation = reservation;
    require(memory->multicast != nullptr || mmap(piece->window.data, size_bytes, PROT_READ | PROT_WRITE,
                                                 MAP_SHARED | MAP_FIXED, memory->file.get(), 0) != MAP_FAILED,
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
        const Multicast* multicast = piece->multicast();
        require(multicast == nullptr || multicast->has_card(card_of(grant.location.id)),
                CUDA_ERROR_INVALID_DEVICE);
        apply_grant(grant, *piece->context, piece->granted_devices);
      }
    }
  });
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr pointer) {
  return call([&] {
    require(location != nullptr);
    give(flags, access_of(*location, find_piece(pointer)->granted_devices));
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
