#pragma once

#include <cstdint>
#include <string>

#include "coll/collective.h"

namespace weft::coll {

// What the ranks of a collective call must agree on.
struct Signature {
  std::uint64_t size_bytes = 0;
  std::int32_t root = 0;
  Collective::Kind kind = Collective::Kind::kBarrier;
  ElementType type = ElementType::kUint8;
  Operator op = Operator::kSum;

  static Signature of(const Collective& call) {
    if (call.kind == Collective::Kind::kAllreduce) {
      return {.size_bytes = call.input.size,
              .kind = call.kind,
              .type = call.reduction.type,
              .op = call.reduction.op};
    }
    return {.size_bytes = call.output.size, .root = call.root, .kind = call.kind};
  }

  bool operator==(const Signature&) const = default;

  // Such as "allreduce (sum) of 1000 float".
  std::string describe() const;
};
static_assert(sizeof(Signature) == 16);

}  // namespace weft::coll
