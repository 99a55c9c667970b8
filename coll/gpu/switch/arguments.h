#pragma once

// What the host and the switch kernel agree on, beside the KernelArguments. Both g++ and nvcc compile this.
//
// Each rank has an area in its GPU's memory. All of them are bound to one multicast object, at whose
// addresses a load combines the ranks' words and a store reaches every rank:
//
//   inbox    [block][owner][vector]   this rank's operands for each owner of a result
//   outbox   [block][owner][vector]   the owners' results

#include <cstdint>

#include "coll/gpu/kernel_arguments.h"

namespace weft::coll::gpu {

// The forms of multimem.ld_reduce, by the size of what one of them loads.
enum class SwitchOperation : std::uint8_t {
  // 16 bytes
  kSumFloat,
  kSumHalf,
  kMinHalf,
  kMaxHalf,
  kSumBfloat16,
  kMinBfloat16,
  kMaxBfloat16,
  // 8 bytes
  kSumDouble,
  kSumUint64,
  kMinUint64,
  kMaxUint64,
  kMinInt64,
  kMaxInt64,
  kAnd,
  kOr,
  kXor,
  // 4 bytes
  kSumUint32,
  kMinUint32,
  kMaxUint32,
  kMinInt32,
  kMaxInt32,
};

struct SwitchArguments {
  enum class Kind : std::uint8_t { kAllreduce, kReduceScatter, kAllgather };

  struct Boxes {
    Vector* inbox = nullptr;
    Vector* outbox = nullptr;
  };

  Boxes own;
  Boxes all;  // multicast addresses
  Kind kind = Kind::kAllreduce;
  SwitchOperation operation = SwitchOperation::kSumFloat;
};

}  // namespace weft::coll::gpu
