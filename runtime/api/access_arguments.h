// The arguments of puts and gets, in the engine's terms.

#pragma once

#include "host/layout/flat_layout.h"
#include "runtime/api/call.h"
#include "weft/access.h"

namespace weft::detail {

inline rma::Place place_of(const Call& call, const Target& target, std::size_t unit_bytes) {
  rma::Place place{target.rank.value, 0, target.layout == nullptr ? nullptr : &flat(*target.layout)};
  if (__builtin_mul_overflow(target.offset, unit_bytes, &place.offset)) [[unlikely]] {
    call.fail(Code::kOutOfRange, "element ", target.offset, " of rank ", place.rank,
              " lies outside any address space");
  }
  return place;
}

inline View laid_out(const Call& call, const Buffer& memory, const FlatLayout& layout) {
  if (const OffsetRange span = layout.true_bounds();
      span.begin < 0 || std::cmp_greater(span.end, memory.size)) {
    call.fail(Code::kOutOfRange, "the layout's bytes ", span.begin, "..", span.end - 1,
              " lie outside the local buffer of ", memory.size, " bytes");
  }
  return weft::view_of(memory.data, layout, 1, memory.space);
}

inline rma::Notice notice_of(const Signal::Change& change) {
  static_assert(static_cast<int>(Signal::Change::Kind::kAdd) == static_cast<int>(rma::Notice::Kind::kAdd));

  return {static_cast<rma::Notice::Kind>(change.kind), change.index, change.value};
}

}  // namespace weft::detail
