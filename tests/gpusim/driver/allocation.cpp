#include "tests/gpusim/driver/allocation.h"

#include <sys/mman.h>

#include <algorithm>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/arena.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"

namespace weft::gpusim {
namespace {

// Filling all of a large allocation would commit memory that the program may never use.
constexpr std::size_t kMostPoisonedBytes = 4 << 20;

Window map_bytes(int descriptor, std::size_t size_bytes, int flags) {
  void* data = map_memory(descriptor, size_bytes, flags);
  return {reinterpret_cast<std::uint64_t>(data), size_bytes, static_cast<std::byte*>(data)};
}

}  // namespace

Allocation::~Allocation() {
  if (kind != kRegistered && kind != kMapped && window.data != nullptr) {
    munmap(window.data, window.size_bytes);
  }
}

int Allocation::card() const {
  return kind == kImported ? static_cast<int>(source.card) : card_of(context->device);
}

std::string Allocation::refusal_for(const Context& user) const {
  if (const std::string_view cause = cause_of_death(); !cause.empty()) {
    return std::string(cause);
  }
  if (kind == kMapped || kind == kPool) {
    const bool is_granted = (kind == kPool ? pool->granted_devices : granted_devices)[user.device];
    return is_granted ? ""
                      : concat(kind == kPool ? "cuMemPoolSetAccess" : "cuMemSetAccess",
                               " has not opened it to device ", user.device);
  }
  if (!is_hidden_from_cpu() || context == &user || user.enabled_peers[context->device]) {
    return "";
  }
  if (context->device == user.device) {
    return concat("it belongs to another context of device ", user.device);
  }
  return concat("it belongs to device ", context->device, ", to which device ", user.device,
                " has not enabled peer access");
}

std::string_view Allocation::cause_of_death() const {
  if (is_removed) {
    return "it has been freed or unmapped: a use after free";
  }
  return kind == kImported && charge != nullptr && charge->is_freed()
             ? "its exporter has freed it: a use after free"
             : "";
}

AllocationPointer Allocations::allocate(Allocation::Kind kind, Context& context, std::size_t size_bytes) {
  require(size_bytes > 0);
  auto allocation = std::make_shared<Allocation>(kind, context);
  if (allocation->is_hidden_from_cpu()) {
    allocation->charge = ledger().charge(allocation->card(), size_bytes);
  }
  if (kind == Allocation::kDevice) {
    allocation->file = create_memory_file(size_bytes);
  }
  allocation->window = map_bytes(allocation->file.get(), size_bytes,
                                 allocation->file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);
  if (kind != Allocation::kVariable) {
    std::fill_n(allocation->window.data, std::min(size_bytes, kMostPoisonedBytes), kUninitializedByte);
    ++driver().counters.allocations;
  }
  return add(std::move(allocation));
}

AllocationPointer Allocations::map_file(Context& context, int descriptor, std::size_t size_bytes,
                                        bool loses_writes) {
  auto allocation = std::make_shared<Allocation>(Allocation::kImported, context);
  allocation->window = map_bytes(descriptor, size_bytes, loses_writes ? MAP_PRIVATE : MAP_SHARED);
  return add(std::move(allocation));
}

void Allocations::register_host(Context& context, void* start, std::size_t size_bytes) {
  const auto base = reinterpret_cast<std::uint64_t>(start);
  require(start != nullptr && size_bytes > 0);
  if (const AllocationPointer other = find_overlap(base, size_bytes)) {
    throw Failure{other->kind == Allocation::kRegistered ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                                         : CUDA_ERROR_INVALID_VALUE};
  }
  auto allocation = std::make_shared<Allocation>(Allocation::kRegistered, context);
  allocation->window = {base, size_bytes, static_cast<std::byte*>(start)};
  add(std::move(allocation));
}

AllocationPointer Allocations::add(AllocationPointer allocation) {
  if (allocation->owns_address()) {
    allocation->window.base = instance<Arena>().take(allocation->window.size_bytes);
  }
  allocation->id = ++last_id_;
  table_[allocation->window.base] = allocation;
  return allocation;
}

AllocationPointer Allocations::find(std::uint64_t address) const {
  AllocationPointer below = find_below(address);
  return below != nullptr && below->window.holds(address, 1) ? below : nullptr;
}

AllocationPointer Allocations::find_below(std::uint64_t address) const {
  const auto above = table_.upper_bound(address);
  return above == table_.begin() ? nullptr : std::prev(above)->second;
}

AllocationPointer Allocations::find_overlap(std::uint64_t start, std::size_t size_bytes) const {
  AllocationPointer below = find_below(start + size_bytes - 1);
  return below != nullptr && below->window.base + below->window.size_bytes > start ? below : nullptr;
}

AllocationPointer Allocations::find_base(std::uint64_t address, std::initializer_list<Allocation::Kind> kinds,
                                         CUresult otherwise) const {
  AllocationPointer allocation = find(address);
  require(allocation != nullptr && allocation->window.base == address, otherwise);
  require(std::count(kinds.begin(), kinds.end(), allocation->kind) != 0, otherwise);
  return allocation;
}

void Allocations::remove(Allocation& allocation) {
  if (std::exchange(allocation.is_removed, true)) {
    return;  // a reset or another thread was first
  }
  if (allocation.owns_address()) {
    instance<Arena>().give_back(allocation.window.base);
  }
  allocation.charge.reset();
  allocation.physical.reset();
  allocation.file.reset();
  table_.erase(std::uint64_t{allocation.window.base});
}

void Allocations::free(Allocation& allocation) {
  if (allocation.charge != nullptr) {
    allocation.charge->mark_freed();
  }
  remove(allocation);
}

void Allocations::remove_all(const Context& context) {
  for (const auto& [base, allocation] : Table(table_)) {
    if (allocation->context == &context && allocation->kind != Allocation::kMapped) {
      remove(*allocation);
    }
  }
}

Allocations& allocations() {
  return instance<Allocations>();
}

Context& context_at(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
  return primary_context(location.id);
}

void apply_grant(const CUmemAccessDesc& grant, const Context& owner, DeviceSet& granted) {
  require(grant.flags != CU_MEM_ACCESS_FLAGS_PROT_READ, CUDA_ERROR_NOT_SUPPORTED);
  const CUdevice user = context_at(grant.location).device;
  require(user == owner.device || machine().peer_access != PeerAccess::kNone, CUDA_ERROR_INVALID_DEVICE);
  granted[user] = grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

CUmemAccess_flags access_of(const CUmemLocation& location, const DeviceSet& granted) {
  const bool is_granted =
      location.type == CU_MEM_LOCATION_TYPE_DEVICE && granted[context_at(location).device];
  return is_granted ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

}  // namespace weft::gpusim
