// The arguments of puts and gets, in the engine's terms.

#pragma once

#include "host/layout/flat_layout.h"
#include "runtime/api/window_state.h"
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

// In a window of MPI's, the engine counts in the target's displacement unit.
inline rma::Place place_of(const WindowCall& call, const Target& target, std::size_t unit_bytes) {
  rma::Place place = place_of(static_cast<const Call&>(call), target, unit_bytes);
  if (call.is_borrowed()) [[unlikely]] {
    call.check_rank(target.rank, call.engine().size());
    const auto disp_unit = static_cast<std::int64_t>(call.engine().unit_bytes(place.rank));
    if (place.offset % disp_unit != 0) {
      call.fail(Code::kInvalidArgument, "byte ", place.offset, " is no multiple of rank ", place.rank,
                "'s displacement unit, ", disp_unit);
    }
    place.offset /= disp_unit;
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
