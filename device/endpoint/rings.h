#pragma once

#include "device/context.h"
#include "host/proxy/gpu.h"

namespace weft::device::endpoint {

// The pinned memory between one rank's kernels and its proxy. It is Weft's own and only registered with CUDA,
// so a reset of the device leaves it readable.
class Rings {
 public:
  explicit Rings(const Context& context) : context_(context) {}
  Rings(const Rings&) = delete;
  Rings& operator=(const Rings&) = delete;
  ~Rings();

  // The context is current. `queue_bytes` is a power of two.
  Status allocate(std::size_t queue_bytes, std::size_t ranks);
  // It has no signals.
  const proxy::Gpu::Memory& memory() const { return memory_; }
  // Fills in the board and the rings as kernels see them.
  void describe(abi::Endpoint& endpoint) const;

 private:
  template <class Seen, class T>
  Seen* as_seen_by_gpu(T* address) const {
    return reinterpret_cast<Seen*>(on_gpu_ + (reinterpret_cast<std::byte*>(address) - start_));
  }

  const Context& context_;
  std::byte* start_ = nullptr;
  std::size_t size_bytes_ = 0;
  bool is_registered_ = false;
  CUdeviceptr on_gpu_ = 0;
  proxy::Gpu::Memory memory_;
};

}  // namespace weft::device::endpoint
