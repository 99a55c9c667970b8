#include "tests/gpusim/driver/rdma.h"

#include <dlfcn.h>

#include <cstring>
#include <list>
#include <vector>

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/rdma.h"

namespace weft::gpusim {
namespace {

// So that a steady flow of writes holds none back for ever.
constexpr int kMostTicksHeld = 20;

struct HeldWrite {
  AllocationPointer allocation;
  std::byte* to = nullptr;
  std::vector<std::byte> bytes;
  std::uint64_t number = 0;
  int ticks = 0;
};

struct RdmaWrites {
  std::list<HeldWrite> held;  // oldest first; they do not overlap
  std::uint64_t count = 0;
  int running_kernels = 0;
};

RdmaWrites& rdma_writes() {
  return instance<RdmaWrites>();
}

template <class Predicate>
void land_if(Predicate is_due) {
  rdma_writes().held.remove_if([&](const HeldWrite& write) {
    const bool lands = is_due(write);
    if (lands) {
      std::memcpy(write.to, write.bytes.data(), write.bytes.size());
    }
    return lands;
  });
}

}  // namespace

bool is_network_card(const void* caller) {
  Dl_info object{};
  return machine().reorders_rdma_writes && dladdr(caller, &object) != 0 &&
         std::strstr(object.dli_fname, "libuct_cuda.") != nullptr;
}

void land_rdma_writes(std::initializer_list<const Span*> spans) {
  if (!machine().reorders_rdma_writes) {
    return;
  }
  const std::lock_guard lock(driver().mutex);
  for (const Span* span : spans) {
    land_if([&](const HeldWrite& write) { return write.allocation == span->allocation; });
  }
}

// Writes to the same bytes keep their order, as on PCIe.
void write_by_rdma(const Span& to, std::span<const std::byte> bytes) {
  RdmaWrites& writes = rdma_writes();
  if (!machine().reorders_rdma_writes || writes.running_kernels == 0) {
    std::memcpy(to.data, bytes.data(), bytes.size());
    return;
  }
  land_if([&](const HeldWrite& earlier) {
    return earlier.to < to.data + bytes.size() && to.data < earlier.to + earlier.bytes.size();
  });
  writes.held.push_back({to.allocation, to.data, {bytes.begin(), bytes.end()}, writes.count++});
  ++driver().counters.late_rdma_writes;
}

std::uint64_t note_kernel_start() {
  ++rdma_writes().running_kernels;
  return rdma_writes().count;
}

void note_kernel_end() {
  if (--rdma_writes().running_kernels == 0) {
    land_if([](const HeldWrite& /*write*/) { return true; });
  }
}

void land_rdma_writes(const Allocation& allocation, std::uint64_t count) {
  land_if(
      [&](const HeldWrite& write) { return write.allocation.get() == &allocation && write.number < count; });
}

// The newer half lands.
bool tick_rdma_writes() {
  std::list<HeldWrite>& held = rdma_writes().held;
  if (held.empty()) {
    return false;
  }
  for (HeldWrite& write : held) {
    ++write.ticks;
  }
  const std::uint64_t middle = std::next(held.begin(), static_cast<std::ptrdiff_t>(held.size() / 2))->number;
  land_if([&](const HeldWrite& write) { return write.number >= middle || write.ticks >= kMostTicksHeld; });
  return true;
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult gpusim_rdma_write(CUdeviceptr to, const void* from, std::size_t size_bytes) {
  return call([&] {
    require(from != nullptr && size_bytes != 0);
    write_by_rdma(resolve({to}, {size_bytes}), {static_cast<const std::byte*>(from), size_bytes});
  });
}

CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget target,
                                    CUflushGPUDirectRDMAWritesScope scope) {
  return call([&] {
    require(target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX);
    require(scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER ||
            scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES);
    const Context& context = current_context();
    ++driver().counters.rdma_flushes;
    land_if([&](const HeldWrite& write) { return write.allocation->context == &context; });
  });
}
