#pragma once

#include <cstdint>
#include <string_view>

#include "host/memory/buffer.h"
#include "host/reduce/reduction.h"

namespace weft::coll {

// One rank's part in a collective call. The front door has checked it.
//
//   kind        input               output
//   barrier     -                   -
//   broadcast   -                   the data, which the root has and the others get
//   allreduce   n bytes             n bytes
//   reduce      n bytes             n bytes at the root
//   gather      n bytes             n bytes for each rank, at the root
//   allgather   n bytes             n bytes for each rank
//
// In place, the input is the output, or this rank's block of it. The two overlap in no other way.
struct Collective {
  enum class Kind : std::uint8_t { kBarrier, kBroadcast, kAllreduce, kReduce, kGather, kAllgather };

  Kind kind = Kind::kBarrier;
  Buffer input;
  Buffer output;
  int root = 0;
  Reduction reduction;  // is defined, where the kind reduces

  // The size on which all ranks agree.
  std::size_t size_bytes() const { return kind == Kind::kBroadcast ? output.size : input.size; }
  bool on_host() const { return input.on_host() && output.on_host(); }
};

std::string_view name_of(Collective::Kind kind);

}  // namespace weft::coll
