#pragma once

// What the host and the kernels agree on. Both g++ and nvcc compile this.
//
// Each rank has a scratch area in its GPU's memory, which the other ranks map. Ranks only write to their
// peers' scratch and only read their own, so no poll crosses a link:
//
//   Control                                          only this rank's kernels touch it
//   [2 parities] Flags, [sender][2 halves][vector]   greetings, signals and packets
//   [2 parities][2 boxes][block][sender][vector]     data that a signal follows
//
// Calls are numbered by their epoch, and alternate between the parities. A peer can be one call ahead but not
// two, as it needs this rank's greeting to finish a call. So one call leaves nothing that the next relies on.
//
// Apart from the greetings, block b of a rank works with block b of the others, and with no other block.

#include <cstddef>
#include <cstdint>

#include "host/reduce/reduction.h"

namespace weft::coll::gpu {

constexpr int kMaxRanks = 16;
constexpr int kMaxImagesPerLaunch = 8;
constexpr int kMaxBlocks = 128;
constexpr int kBlockThreads = 512;
// Kernels see a buffer as vectors of this size, of which the last may be short.
constexpr std::size_t kVectorBytes = 16;
// Epochs run from 1 to this, and then start again.
constexpr std::uint32_t kEpochPeriod = 1U << 31;
constexpr std::uint32_t kAllSteps = ~0U;

struct alignas(kVectorBytes) Vector {
  std::uint64_t low;
  std::uint64_t high;
};

// The words with which each rank greets each other at the start of a call.
enum GreetingWord {
  kSignatureLow,
  kSignatureHigh,
  kTicket,
  kPlaces,  // a hash of where registered buffers lie, or of the sizes in a bundle
  // Those above must be the same in all ranks.
  kBytesForYou,
  kLargestBytes,
  kTrouble,
  kGreetingWords
};
constexpr int kCommonWords = kBytesForYou;
constexpr int kGreetingSlots = 8;

// It starts as zeros. The kernels count their calls themselves, since a graph repeats their arguments.
struct alignas(128) Control {
  std::uint64_t holder;  // the ticket of the call that is running
  std::uint32_t calls;   // modulo kEpochPeriod
  std::uint32_t finished_blocks;
  std::uint32_t is_shut;           // a wait has given up, so no later call touches a peer
  std::uint64_t trial[kMaxRanks];  // each sender's trial write: its rank plus one
};

// Each word has the epoch in its upper half.
struct Flags {
  Vector greetings[kMaxRanks][kGreetingSlots];
  std::uint64_t steps_done[kMaxBlocks][kMaxRanks];
};

// The same in all ranks of a team, and in all its calls.
struct ScratchLayout {
  std::size_t packet_vectors = 0;  // for each sender
  std::size_t slot_vectors = 0;    // for each block and sender; a power of two
  std::size_t parity_bytes = 0;    // of flags and packets
  std::size_t box_bytes = 0;
  std::size_t boxes_offset = 0;
  std::size_t size_bytes = 0;
};

enum class Fault : std::uint64_t { kNone, kGaveUp, kDisagreement, kTooLong, kTrouble };

// In pinned memory. The host and a call's kernel speak through it.
struct Bulletin {
  std::uint64_t absent_ranks;  // a bit for each rank that is not to be waited for
  std::uint64_t trouble;       // unless it is 0, this rank's stage before has failed, or its window has ended
  // The kernel releases a fault only if there is none, and the host releases kNone when it has read the rest.
  std::uint64_t fault;
  std::uint64_t culprit;
  std::uint64_t greeting[kGreetingWords];  // the culprit's
};

// Some of a caller's memory, of any alignment.
struct Part {
  std::byte* data = nullptr;
  std::size_t size_bytes = 0;
  std::size_t run_bytes = 0;  // unless it is 0, the data lies in such runs, `stride` apart
  std::int64_t stride = 0;
};

struct Arithmetic {
  Reduction reduction;
  NarrowFloat narrow = NarrowFloat::kNone;
  std::uint8_t divisor = 1;
};

struct KernelArguments {
  std::byte* scratch[kMaxRanks] = {};  // by rank, as this process addresses them
  ScratchLayout layout;
  Bulletin* bulletin = nullptr;
  std::uint64_t* has_ended = nullptr;  // in pinned memory, for a host that does not wait for the stream
  int rank = 0;
  int ranks = 0;

  std::uint64_t common[kCommonWords] = {};
  // Of the parts that any rank sends, or else of this rank's.
  std::size_t largest_bytes = 0;
  // In each round, a block moves 2^chunk_shift vectors of a part.
  std::uint32_t chunk_shift = 0;
  // An algorithm is a row of steps. Each but the first begins by waiting for the peers' previous step. One
  // launch runs [first_step, end_step), and the last ends at kAllSteps.
  std::uint32_t first_step = 0;
  std::uint32_t end_step = kAllSteps;
  bool may_be_in_trouble = false;  // which the bulletin then tells
  bool is_direct = false;

  // The output is made of what the ranks in [first_operand, end_operand) send.
  Arithmetic arithmetic;
  int first_operand = 0;
  int end_operand = 0;
  Part output;

  // In one shot, each rank's part goes straight to it. Without operands, what arrives has a place of its own.
  // In a direct call, `from` has the sources and `to` the destinations, in any rank's memory.
  Part to[kMaxRanks];
  Part from[kMaxRanks];

  // Otherwise the input is divided among `owners` ranks in a row, who pass their results on.
  Part input;
  int first_owner = 0;
  int owners = 0;
  std::uint32_t takers = 0;  // a bit for each rank that has an output
};

// Longer than the 4 KiB that drivers before CUDA 12.1 take.
struct ImageArguments {
  KernelArguments calls[kMaxImagesPerLaunch];
};

// The buffers of calls that run as one. Each call's data starts a new vector.
struct Bundle {
  static constexpr int kMaxPieces = 96;

  struct Piece {
    std::byte* input = nullptr;
    std::byte* output = nullptr;
    std::uint32_t size_bytes = 0;
    std::uint32_t first_vector = 0;
  };

  Piece pieces[kMaxPieces];
  int count = 0;
  bool has_a_block_per_sender = false;
};
static_assert(sizeof(KernelArguments) + sizeof(Bundle) <= 4096);

}  // namespace weft::coll::gpu
