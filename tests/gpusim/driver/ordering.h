#pragma once

#include <cstdint>
#include <optional>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/ordering/history.h"

// What the check for races needs from the driver.
namespace weft::gpusim {

History& machine_history();

// Names an allocation's first byte in a way that all processes agree on.
struct MemoryIdentity {
  std::uint64_t memory = 0;
  std::uint64_t offset = 0;
};

MemoryIdentity identify(const Allocation& allocation);
// Empty unless the bytes are a shared mapping of a file.
std::optional<MemoryIdentity> find_shared_file(const Window& window);

}  // namespace weft::gpusim
