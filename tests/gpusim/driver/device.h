#pragma once

#include <cuda.h>

#include <chrono>
#include <vector>

#include "tests/gpusim/common/settings.h"

namespace weft::gpusim {

struct Machine {
  // The visible cards in the order of their ordinals. A card's number is the same in every process.
  std::vector<int> cards;
  PeerAccess peer_access = PeerAccess::kWorking;
  MulticastSupport multicast = MulticastSupport::kNone;
  int multiprocessors = 0;
  std::size_t memory_bytes = 0;  // of each card
  std::uint64_t seed = 0;        // 0 delays nothing
  std::chrono::seconds patience{};
  bool has_early_uploads = false;
  bool has_time_slices = false;
  bool has_native_atomics = true;
  bool reorders_rdma_writes = false;
  bool checks_ordering = false;

  // From CUDA's own variables.
  int hardware_queues = 0;
  bool loads_lazily = true;
  bool launches_block = false;
};

const Machine& machine();

// Fails the call if there is no such device.
int card_of(CUdevice device);

}  // namespace weft::gpusim
