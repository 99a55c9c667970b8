// A collective in the direct kernel's terms.

#pragma once

#include <array>

#include "coll/gpu/plan.h"

namespace weft::coll::gpu {

// Where each rank's buffers start, as this rank's kernel addresses them.
struct BufferStarts {
  std::array<std::byte*, kMaxRanks> inputs{};
  std::array<std::byte*, kMaxRanks> outputs{};
  std::uint64_t hash = 0;  // of how the ranks found them, on which they must agree
};

// Which of the other ranks' buffers a call needs. Neither is one that, in place, is a block of the other.
bool reads_peers_inputs(Collective::Kind kind);
bool reaches_peers_outputs(Collective::Kind kind);

// Completes what arrange() has begun.
void arrange_direct(KernelArguments& arguments, const Collective& call, const BufferStarts& starts);

}  // namespace weft::coll::gpu
