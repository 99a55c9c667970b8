#include "tests/gpusim/driver/allocation.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/arena.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"

namespace weft::gpusim {
namespace {

// Filling all of a large allocation would commit memory that the program may never use.
constexpr std::size_t kMostPoisonedBytes = 4 << 20;

void require_resource(bool is_granted, std::string_view system_call) {
  if (!is_granted) {
    complain(concat(system_call, " for simulated memory failed: ", std::strerror(errno)));
    throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
  }
}

Window map_bytes(int descriptor, std::size_t size_bytes, int flags) {
  void* data = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  require_resource(data != MAP_FAILED, "mmap");
  return {reinterpret_cast<std::uint64_t>(data), size_bytes, static_cast<std::byte*>(data)};
}

}  // namespace

Descriptor create_memory_file(std::size_t size_bytes) {
  Descriptor file(memfd_create("gpusim", MFD_CLOEXEC));
  require_resource(static_cast<bool>(file), "memfd_create");
  require_resource(ftruncate(file.get(), static_cast<off_t>(size_bytes)) == 0, "ftruncate");
  return file;
}

Allocation::~Allocation() {
  if (kind != kRegistered && kind != kMapped && window.data != nullptr) {
    munmap(window.data, window.size_bytes);
  }
}

int Allocation::card() const {
  return kind == kImported ? static_cast<int>(source.card) : card_of(context->device);
}

std::string Allocation::refusal_for(const Context& user) const {
  if (kind == kMapped) {
    return granted_devices[user.device] ? ""
                                        : concat("cuMemSetAccess has not opened it to device ", user.device);
  }
  if (!is_hidden_from_cpu() || context == &user || (kind != kPool && user.enabled_peers[context->device])) {
    return "";
  }
  return concat("it belongs to device ", context->device, ", to which device ", user.device,
                " has not enabled peer access");
}

AllocationPointer Allocations::allocate(Allocation::Kind kind, Context& context, std::size_t size_bytes) {
  require(size_bytes > 0);
  auto allocation = std::make_shared<Allocation>(kind, context);
  require(!allocation->is_hidden_from_cpu() || size_bytes <= free_bytes(context), CUDA_ERROR_OUT_OF_MEMORY);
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

std::size_t Allocations::free_bytes(const Context& context) const {
  std::size_t bytes = machine().memory_bytes;
  for (const auto& [base, allocation] : table_) {
    if (allocation->context == &context && allocation->is_hidden_from_cpu() &&
        allocation->kind != Allocation::kImported) {
      bytes -= std::min<std::size_t>(bytes, allocation->window.size_bytes);
    }
  }
  return bytes;
}

void Allocations::remove(const Allocation& allocation) {
  const auto found = table_.find(allocation.window.base);
  if (found == table_.end() || found->second.get() != &allocation) {
    return;  // a reset or another thread was first
  }
  if (allocation.owns_address()) {
    instance<Arena>().give_back(allocation.window.base);
  }
  table_.erase(found);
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

}  // namespace weft::gpusim
