#include "tests/gpusim/driver/multicast.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <chrono>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/virtual_memory.h"
#include "tests/gpusim/driver/watchdog.h"

namespace weft::gpusim {

struct Multicast::Binding {
  enum class State : std::uint32_t { kFree, kClaimed, kBound };

  std::atomic<State> state;  // kBound publishes the rest
  int card;
  std::uint64_t offset;
  std::uint64_t size_bytes;
  std::uint64_t memory_offset;
  std::uint64_t memory_bytes;
  FileName memory;
};

// It starts as zeros.
struct Multicast::Shared {
  static constexpr std::uint64_t kMagic = 0x6d75'6c74'6963'6173;

  std::uint64_t magic;
  CUmulticastObjectProp properties;
  std::atomic<std::uint64_t> cards;  // a bit for each
  std::array<Binding, 4 * kMostDevices> bindings;
};

namespace {

// Larger than the minimum, so that a program which mixes the two up is noticed.
constexpr std::size_t kRecommendedGranularity = 32 << 20;

void require_multicast() {
  require(machine().multicast != MulticastSupport::kNone, CUDA_ERROR_NOT_SUPPORTED);
}

void require_range(std::size_t offset, std::size_t size_bytes, std::size_t whole_bytes) {
  require_granular(size_bytes);
  require(offset % kGranularity == 0 && offset <= whole_bytes && size_bytes <= whole_bytes - offset);
}

std::shared_ptr<Multicast> find_multicast(CUmemGenericAllocationHandle handle) {
  std::shared_ptr<Multicast> multicast = find_physical_memory(handle)->multicast;
  require(multicast != nullptr);
  return multicast;
}

}  // namespace

Multicast::Multicast(Descriptor file)
    : file_(std::move(file)),
      shared_(static_cast<Shared*>(map_memory(file_.get(), sizeof(Shared), MAP_SHARED))) {}

Multicast::~Multicast() {
  for (const auto& [binding, memory] : bound_) {
    binding->state = Binding::State::kFree;
  }
  munmap(shared_, sizeof(Shared));
}

std::shared_ptr<Multicast> Multicast::create(const CUmulticastObjectProp& properties) {
  require_multicast();
  require(properties.handleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
  require(properties.flags == 0 && properties.numDevices >= 2 && properties.numDevices <= kMostDevices);
  require_granular(properties.size);
  std::shared_ptr<Multicast> multicast(new Multicast(create_memory_file(sizeof(Shared))));
  multicast->shared_->magic = Shared::kMagic;
  multicast->shared_->properties = properties;
  return multicast;
}

std::shared_ptr<Multicast> Multicast::import(int descriptor) {
  std::uint64_t magic = 0;
  if (pread(descriptor, &magic, sizeof magic, 0) != sizeof magic || magic != Shared::kMagic) {
    return nullptr;
  }
  require_multicast();
  note_sharing();
  return std::shared_ptr<Multicast>(new Multicast(Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0))));
}

const CUmulticastObjectProp& Multicast::properties() const {
  return shared_->properties;
}

bool Multicast::has_card(int card) const {
  return (shared_->cards >> card & 1) != 0;
}

void Multicast::add_card(int card) {
  const std::uint64_t bit = std::uint64_t{1} << card;
  std::uint64_t cards = shared_->cards;
  do {
    if ((cards & bit) != 0 || std::popcount(cards) == static_cast<int>(properties().numDevices)) {
      refuse(CUDA_ERROR_INVALID_VALUE, "the multicast object has that device, or all its devices, already");
    }
  } while (!shared_->cards.compare_exchange_weak(cards, cards | bit));
}

// Other processes add theirs, so this polls.
void Multicast::wait_for_all_cards() const {
  using Clock = std::chrono::steady_clock;
  const auto missing = [&] { return properties().numDevices - std::popcount(shared_->cards.load()); };
  for (const Clock::time_point start = Clock::now(); missing() != 0;) {
    if (machine().patience.count() != 0 && Clock::now() - start > machine().patience) {
      complain(concat("deadlock in process ", getpid(), ": binding or mapping a multicast object waits for ",
                      missing(), " of its ", properties().numDevices, " devices to be added"));
      _exit(kDeadlockExitCode);
    }
    driver().changed.wait_for(driver().mutex, std::chrono::milliseconds(1));
  }
}

Multicast::Binding* Multicast::find_binding(int card, std::uint64_t offset, std::size_t size_bytes) const {
  for (Binding& binding : shared_->bindings) {
    if (binding.state == Binding::State::kBound && binding.card == card &&
        binding.offset < offset + size_bytes && offset < binding.offset + binding.size_bytes) {
      return &binding;
    }
  }
  return nullptr;
}

void Multicast::bind(std::size_t offset, const std::shared_ptr<PhysicalMemory>& memory,
                     std::size_t memory_offset, std::size_t size_bytes) {
  require(memory->multicast == nullptr);
  require_range(offset, size_bytes, properties().size);
  require_range(memory_offset, size_bytes, memory->size_bytes);
  if (properties().handleTypes != 0 && memory->properties.requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE) {
    refuse(CUDA_ERROR_INVALID_VALUE, "a multicast object that can be shared needs memory that can be shared");
  }
  wait_for_all_cards();
  const int card = card_of(memory->properties.location.id);
  if (!has_card(card) || find_binding(card, offset, size_bytes) != nullptr) {
    refuse(CUDA_ERROR_INVALID_VALUE, "the memory's device was not added, or has memory bound there already");
  }
  const bool is_last = shared_->cards >> card == 1;
  require(!is_last || machine().multicast != MulticastSupport::kFailsToBind, CUDA_ERROR_SYSTEM_NOT_READY);

  const FileName name = publish(memory->file);
  for (Binding& binding : shared_->bindings) {
    if (auto unused = Binding::State::kFree;
        binding.state.compare_exchange_strong(unused, Binding::State::kClaimed)) {
      binding.card = card;
      binding.offset = offset;
      binding.size_bytes = size_bytes;
      binding.memory_offset = memory_offset;
      binding.memory_bytes = memory->size_bytes;
      binding.memory = name;
      binding.state = Binding::State::kBound;
      bound_[&binding] = memory;
      return;
    }
  }
  throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
}

void Multicast::unbind(int card, std::size_t offset, std::size_t size_bytes) {
  require_range(offset, size_bytes, properties().size);
  Binding* binding = find_binding(card, offset, size_bytes);
  if (!bound_.contains(binding) || binding->offset != offset || binding->size_bytes != size_bytes) {
    refuse(CUDA_ERROR_INVALID_VALUE, "the device, offset and size are not those of a binding of this handle");
  }
  binding->state = Binding::State::kFree;
  bound_.erase(binding);
}

// Null if the process that bound it has gone.
std::shared_ptr<std::byte> Multicast::map_bound(const Binding& binding, int user) try {
  const bool loses_writes = binding.card != user && machine().multicast == MulticastSupport::kLosesWrites;
  std::shared_ptr<std::byte>& bytes = mapped_[{binding.memory.inode, loses_writes}];
  if (bytes == nullptr) {
    const std::size_t size_bytes = binding.memory_bytes;
    void* data =
        map_memory(open_file(binding.memory).get(), size_bytes, loses_writes ? MAP_PRIVATE : MAP_SHARED);
    bytes.reset(static_cast<std::byte*>(data), [size_bytes](std::byte* start) { munmap(start, size_bytes); });
  }
  return {bytes, bytes.get() + binding.memory_offset};
} catch (const Failure&) {
  return nullptr;
}

std::vector<Replica> Multicast::replicas_at(std::uint64_t offset, int user) {
  std::vector<Replica> replicas;
  for (int distance = 0; distance < kMostDevices; ++distance) {
    const int card = (user + distance) % kMostDevices;
    if (!has_card(card)) {
      continue;
    }
    const Binding* binding = find_binding(card, offset, 1);
    std::shared_ptr<std::byte> bytes = binding != nullptr ? map_bound(*binding, user) : nullptr;
    if (bytes == nullptr) {
      return {};
    }
    replicas.push_back({binding->offset, binding->size_bytes, std::move(bytes)});
  }
  return replicas;
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuMulticastGetGranularity(std::size_t* granularity, const CUmulticastObjectProp* properties,
                                   CUmulticastGranularity_flags option) {
  return call([&] {
    require_multicast();
    require(properties != nullptr);
    give(granularity, option == CU_MULTICAST_GRANULARITY_MINIMUM ? kGranularity : kRecommendedGranularity);
  });
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle* handle, const CUmulticastObjectProp* properties) {
  return call([&] {
    require(handle != nullptr && properties != nullptr);
    *handle = add_handle(Multicast::create(*properties));
  });
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device) {
  return call([&] { find_multicast(handle)->add_card(card_of(device)); });
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, std::size_t offset,
                            CUmemGenericAllocationHandle memory, std::size_t memory_offset,
                            std::size_t size_bytes, unsigned long long flags) {
  return call([&] {
    require(flags == 0);
    find_multicast(handle)->bind(offset, find_physical_memory(memory), memory_offset, size_bytes);
  });
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice device, std::size_t offset,
                           std::size_t size_bytes) {
  return call([&] { find_multicast(handle)->unbind(card_of(device), offset, size_bytes); });
}
