#pragma once

#include <cstddef>
#include <cstdint>

#include "host/base/descriptor.h"

namespace weft::gpusim {

// How another process reaches a memory file: through the owner's descriptor in /proc.
struct FileName {
  int process = 0;
  int descriptor = -1;
  std::uint64_t inode = 0;  // tells the file from a later one under the same descriptor
};

// Each fails the call if it cannot.
Descriptor create_memory_file(std::size_t size_bytes);
void* map_memory(int descriptor, std::size_t size_bytes, int flags);
FileName publish(const Descriptor& file);
Descriptor open_file(const FileName& name);
// As open_file(), but not in the process that published it.
Descriptor open_published(const FileName& name);

}  // namespace weft::gpusim
