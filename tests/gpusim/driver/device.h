#pragma once

#include <cuda.h>

#include <vector>

#include "tests/gpusim/common/machine.h"

namespace weft::gpusim {

struct Machine {
  // The visible cards in the order of their ordinals. A card's number is the same in every process.
  std::vector<int> cards;
  PeerAccess peer_access = PeerAccess::kWorking;
  int multiprocessors = kDefaultMultiprocessors;
};

const Machine& machine();

// Fails the call if there is no such device.
int card_of(CUdevice device);

}  // namespace weft::gpusim
