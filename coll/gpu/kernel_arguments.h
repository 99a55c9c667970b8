#pragma once

// What the host and the kernels agree on. Both g++ and nvcc compile this.
//
// Each rank has a scratch area in its GPU's memory, which the other ranks map. Ranks only write to their
// peers' scratch and only read their own, so no load crosses a link:
//
//   Control   counters, and the flags that peers set
//   packets   [2 parities][sender][2 halves][vector]   one-shot
//   inbox     [block][sender][vector]                  two-shot: the parts that this rank reduces
//   outbox    [block][sender][vector]                  two-shot: the parts that the others have reduced
//
// Block b of a rank works with block b of the others, and with no other block.

#include <cstddef>
#include <cstdint>

#include "host/reduce/reduction.h"

namespace weft::coll::gpu {

constexpr int kMaxRanks = 16;
constexpr int kMaxBlocks = 128;
constexpr int kBlockThreads = 512;
// Kernels see a buffer as vectors of this size, of which the last may be short.
constexpr std::size_t kVectorBytes = 16;
// The epochs in packets run from 1 to this, and then start again.
constexpr std::uint32_t kEpochPeriod = 1U << 31;

// It starts as zeros. The kernels advance the counters themselves, so their arguments never hold one.
struct Control {
  // How many signals each sender has given to each block.
  std::uint64_t signals_received[kMaxBlocks][kMaxRanks];
  std::uint64_t signals_sent[kMaxBlocks];
  // How many one-shot calls each block has finished, modulo kEpochPeriod.
  std::uint32_t one_shot_calls[kMaxBlocks];
  // Each sender's trial write: its rank plus one.
  std::uint64_t trial[kMaxRanks];
};
static_assert(sizeof(Control) % 128 == 0, "the areas behind it start on a line of the GPU's cache");

// The same in all ranks of a team, and in all its calls.
struct ScratchLayout {
  std::size_t packet_vectors = 0;  // for each sender
  std::size_t slot_vectors = 0;    // for each block and sender; a power of two
  std::size_t inbox_offset = 0;
  std::size_t outbox_offset = 0;
  std::size_t size_bytes = 0;
};

struct KernelArguments {
  std::byte* scratch[kMaxRanks] = {};  // by rank, as this process addresses them
  ScratchLayout layout;
  const std::uint32_t* abort = nullptr;  // in pinned memory; when it is not zero, waits give up
  int rank = 0;
  int ranks = 0;

  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  std::size_t size_bytes = 0;
  Reduction reduction;
  // Two-shot: in each round, each block of each rank reduces 2^chunk_shift vectors.
  std::uint32_t chunk_shift = 0;

  // An algorithm is a row of steps. Each but the first begins by waiting for the peers' previous step, and
  // nothing else waits. One launch runs [first_step, end_step).
  std::uint32_t steps = 0;
  std::uint32_t first_step = 0;
  std::uint32_t end_step = 0;
};

}  // namespace weft::coll::gpu
