#pragma once

#include <memory>
#include <vector>

#include "coll/resident.h"
#include "device/cuda_sharing.h"
#include "host/rma/window.h"

namespace weft::coll::gpu {

// All ranks' parts of a window, as the kernels of one context address them. It does not need the window.
class MappedWindow {
 public:
  explicit MappedWindow(device::CudaSharing& sharing) : sharing_(sharing) {}
  MappedWindow(const MappedWindow&) = delete;
  MappedWindow& operator=(const MappedWindow&) = delete;
  ~MappedWindow() { release(); }

  // Collective among the window's ranks.
  Status open(NodeRanks& ranks, const device::Context& context, const rma::Window& window);
  // The same in all ranks: false if any part cannot be exported or mapped.
  bool is_usable() const { return !starts_.empty(); }
  std::byte* start_of(int rank) const { return starts_[static_cast<std::size_t>(rank)]; }

 private:
  struct Part {
    Peer owner{};
    Share share;
    LeasePtr lease;
  };

  void release();

  device::CudaSharing& sharing_;
  std::vector<Part> parts_;  // the other ranks'
  std::vector<std::byte*> starts_;
};

}  // namespace weft::coll::gpu
