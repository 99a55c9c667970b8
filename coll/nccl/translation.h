// Weft's collectives in NCCL's terms.

#pragma once

#include <optional>

#include "coll/collective.h"
#include "coll/nccl/abi.h"

namespace weft::coll::nccl {

// One call of NCCL's. Those of a collective form one group.
struct Step {
  enum class Function : std::uint8_t {
    kAllreduce,
    kReduce,
    kReduceScatter,
    kBroadcast,
    kAllgather,
    kSend,
    kReceive,
  };

  Function function = Function::kAllreduce;
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  std::size_t count = 0;
  int rank = 0;  // the root, or the other end
  Type type = Type::kUint8;
  Op op = Op::kSum;
};

// What all ranks know of their communicator.
struct Abilities {
  int ranks = 1;
  bool reduces_fp8 = false;
};

// The same in all ranks. Blocks must also have no gaps, and the same size at both ends.
bool has_translation(const Collective& call, const Abilities& abilities);

// `spare` is a byte on the GPU, for a barrier.
std::vector<Step> translate(const Collective& call, int rank, const Abilities& abilities, std::byte* spare);

// A call that only moves data, as messages. Those between two ranks match in their order.
struct Transfers {
  struct Block {
    int rank = 0;
    View view;
  };

  static Transfers of(const Collective& call, int rank, int ranks);

  std::vector<Block> sent;
  std::vector<Block> received;
};

}  // namespace weft::coll::nccl
