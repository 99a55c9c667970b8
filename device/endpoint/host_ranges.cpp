#include "device/endpoint/host_ranges.h"

#include <algorithm>

#include "device/endpoint/side_threads.h"
#include "device/pointer.h"

namespace weft::device::endpoint {
namespace {

std::byte* address_for_kernels(const Context& context, std::byte* pinned) {
  const CurrentContext current = context.enter();
  CUdeviceptr address = 0;
  const CUresult found = context.driver().mem_host_get_device_pointer(&address, pinned, 0);
  return found == CUDA_SUCCESS ? as_pointer(address) : nullptr;
}

}  // namespace

std::byte* HostRanges::reach(const Context& context, std::span<std::byte> memory, Holds& holds) {
  std::byte* start = nullptr;
  for (std::size_t offset = 0; offset < memory.size();) {
    const std::size_t length = pin_front(context, memory.subspan(offset), holds);
    std::byte* const piece = length != 0 ? address_for_kernels(context, &memory[offset]) : nullptr;
    start = offset == 0 ? piece : start;
    if (piece == nullptr || piece != start + offset) {
      return nullptr;
    }
    offset += length;
  }
  return start;
}

std::size_t HostRanges::pin_front(const Context& context, std::span<std::byte> memory, Holds& holds) {
  const CUdeviceptr front = device_address(memory.data());
  for (auto range = ranges_.begin(); range != ranges_.end(); ++range) {
    const CUdeviceptr begin = device_address(range->memory.data());
    const CUdeviceptr end = begin + range->memory.size();
    if (end <= front || begin >= front + memory.size() || !range->context->alive()) {
      continue;
    }
    if (begin > front) {
      memory = memory.first(begin - front);
      continue;
    }
    if (range->users == 0) {
      return 0;
    }
    ++range->users;
    holds.push_back(range);
    return end - front;
  }
  const Driver& driver = context.driver();
  if (const Allocation known = allocation_of(driver, memory.data()); known.kind == MemoryKind::kPinned) {
    return known.holds(memory.data(), 1) ? known.base + known.size_bytes - front : 0;
  }

  const auto range = ranges_.insert(ranges_.end(), {&context, memory});
  const Status registered = run_aside(lane_, context, [&] {
    constexpr unsigned int kFlags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    return driver.call(&Driver::mem_host_register, static_cast<void*>(memory.data()), memory.size(), kFlags);
  });
  if (!registered.ok()) {
    ranges_.erase(range);
    return 0;
  }
  range->users = 1;
  holds.push_back(range);
  return memory.size();
}

void HostRanges::let_go(Holds& holds) {
  Holds unused;
  for (const auto& range : holds) {
    if (--range->users == 0) {
      unused.push_back(range);
    }
  }
  holds = std::move(unused);
}

void HostRanges::unregister(const Holds& holds) {
  for (const auto& range : holds) {
    if (range->context->alive()) {
      const CurrentContext current = range->context->enter();
      range->context->driver().mem_host_unregister(range->memory.data());
    }
  }
}

void HostRanges::erase(const Holds& holds) {
  for (const auto& range : holds) {
    ranges_.erase(range);
  }
}

}  // namespace weft::device::endpoint
