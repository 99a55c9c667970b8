#pragma once

#include <memory>

#include "tests/gpusim/driver/allocation.h"

// What multicast objects have in common with the memory of cuMemCreate.
namespace weft::gpusim {

inline constexpr std::size_t kGranularity = 2 << 20;

// Each fails the call if its argument is wrong.
void require_granular(std::size_t size_bytes);
std::shared_ptr<PhysicalMemory> find_physical_memory(CUmemGenericAllocationHandle handle);

CUmemGenericAllocationHandle add_handle(const std::shared_ptr<Multicast>& multicast);

}  // namespace weft::gpusim
