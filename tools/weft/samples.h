#pragma once

#include <memory>
#include <vector>

#include "device/pointer.h"

namespace weft::tools {

// Memory of each kind, made as a program would make it. The GPU's lasts until the process ends.
class Samples {
 public:
  static constexpr std::size_t kSizeBytes = 512 << 10;

  // Makes the primary context of device 0 current.
  static Result<Samples> open();

  Result<std::byte*> allocate(device::MemoryKind kind);
  // Both take kSizeBytes in any memory, and are over when they return.
  Status fill(std::byte* memory, std::byte value) const;
  Result<std::vector<std::byte>> read(const std::byte* memory) const;

 private:
  Status allocate_virtual(CUdeviceptr& address) const;
  Status copy(std::byte* to, const std::byte* from) const;

  std::unique_ptr<device::Driver> driver_;
  CUdevice device_ = 0;
  std::vector<std::vector<std::byte>> pageable_;
};

}  // namespace weft::tools
