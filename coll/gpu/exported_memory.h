#pragma once

#include "device/context.h"

namespace weft::coll::gpu {

// GPU memory that other processes can map. It is never freed before its context ends: CUDA leaves it
// undefined to free memory that a peer has mapped, and a team is destroyed without waiting for its peers. So
// it passes from one of a process's engines to the next.
struct ExportedMemory {
  // The context is current.
  static Result<ExportedMemory> take(const device::Context& context, std::size_t size_bytes);
  // No peer can still be writing to it.
  void pass_on() const;

  CUdeviceptr address = 0;
  CUipcMemHandle handle{};
  std::size_t size_bytes = 0;
  unsigned long long buffer_id = 0;
};

}  // namespace weft::coll::gpu
