#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "device/driver.h"

namespace weft::device {

// What the driver knows about an address, which may lie anywhere in an allocation. Nothing is cached, as a
// freed address comes back as other memory.
struct PointerFacts {
  unsigned int memory_type = 0;  // a CUmemorytype, or 0 for memory that CUDA does not know
  CUcontext context = nullptr;   // null for pools and for virtual memory management
  int ordinal = 0;
  unsigned long long buffer_id = 0;  // never repeats within a process
  unsigned int sync_memops = 0;
  // Set if the driver gave no answer though the program may have GPU memory, as after a kernel's fault.
  CUresult failure = CUDA_SUCCESS;

  // Managed memory counts too.
  bool on_device() const { return memory_type == CU_MEMORYTYPE_DEVICE; }
};

// Needs no current context. Before the program has initialised CUDA, all memory is unknown.
PointerFacts examine(const Driver& driver, const void* address);

enum class MemoryKind : std::uint8_t {
  kPageable,
  kPinned,
  kDevice,  // from cudaMalloc, or another process's that the program has mapped
  kManaged,
  kPool,     // from cudaMallocAsync
  kVirtual,  // from cuMemCreate
};

std::string_view name_of(MemoryKind kind);

// The allocation around an address. For virtual memory the range is its reservation, which may have holes.
struct Allocation {
  MemoryKind kind = MemoryKind::kPageable;
  CUdeviceptr base = 0;
  std::size_t size_bytes = 0;
  unsigned long long buffer_id = 0;

  bool holds(const void* address, std::size_t length) const {
    const std::size_t offset = device_address(address) - base;
    return offset <= size_bytes && length <= size_bytes - offset;
  }
};

Allocation allocation_of(const Driver& driver, const void* address);

// Asks the operating system, which is slow. It tells host memory from a GPU's when the driver does not.
bool cpu_can_read(const void* address);

// Whether all of a host buffer is pinned. A program may have registered only a part of it.
bool is_pinned(const Driver& driver, const void* address, std::size_t size_bytes);

// Makes cudaMemcpy and cudaMemset on the allocation return only when their data has landed, and waits for
// those under way. Programs rely on that when they communicate straight after one.
Status synchronize_memory_operations(const Driver& driver, CUcontext context, const void* address);

// The context in which to work on device memory. Never creates one.
Result<CUcontext> context_for(const Driver& driver, const PointerFacts& memory);

}  // namespace weft::device
