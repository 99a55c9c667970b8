// What combines works through its data in segments, which bounds the scratch.

#pragma once

#include "coll/schedule/patterns.h"

namespace weft::coll {

inline Slice scratch_segment(Schedule& schedule, const Shape& shape, std::size_t multiple = 1) {
  return schedule.scratch(std::min(shape.size_bytes, shape.segment(multiple)));
}

// Calls `write(operands)` for each segment, with the result in the output.
template <class Write>
void for_each_segment(const Shape& shape, std::size_t multiple, Slice incoming, Write write) {
  for_each_piece(shape.size_bytes, shape.segment(multiple), [&](std::size_t offset, std::size_t length) {
    write(Operands{shape.input().part(offset, length), shape.output().part(offset, length), incoming});
  });
}

}  // namespace weft::coll
