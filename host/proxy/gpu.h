#pragma once

#include <cstddef>
#include <span>

#include "host/base/status.h"
#include "host/memory/buffer.h"
#include "weft/device/abi.h"

namespace weft::proxy {

namespace abi = device::abi;

// The GPU of one member, as its proxy needs it. The proxy makes these calls during the lane's progress.
class Gpu {
 public:
  // All but the signals are pinned, and zeroed at first.
  struct Memory {
    abi::Board* board = nullptr;
    std::span<abi::Request> requests;
    std::span<abi::Answer> answers;
    std::span<std::byte> payload;  // a cell for each request, and the overhang
    std::span<abi::Order> orders;
    std::span<std::byte> order_payload;
    std::span<abi::u64> signals;   // on the GPU; the collectives' too
    std::span<abi::u64> has_left;  // by rank
  };

  virtual const Memory& memory() const = 0;
  // Sees to it that the orders published so far are executed even if no kernel waits. It is cheap, never
  // blocks, and makes no call of the driver on this thread.
  virtual void execute_soon() = 0;
  // Why that can no longer happen, such as a kernel's fault or a reset. After a reset memory() stays
  // readable.
  virtual Status failure() = 0;

  // Only for transfers that the network makes from and to the GPU. These two may call the driver.
  virtual Buffer classify(std::byte* address, std::size_t size_bytes) = 0;
  // Makes what the network has written visible to running kernels.
  virtual Status flush_network_writes() = 0;

 protected:
  ~Gpu() = default;
};

}  // namespace weft::proxy
