#pragma once

// The arguments that all accesses to a window share.

#include "mpi_shim/rules/buffers.h"

namespace weft::mpi {

inline constexpr BufferNames kOrigin{"origin_addr", "origin_count", "origin_datatype"};

struct TargetArguments {
  Integer rank;
  Integer displacement;
  Integer count;
  DatatypeHandle datatype;
};

struct Target {
  rma::Window& engine;
  rma::Place place;
  std::size_t size_bytes = 0;
};

// Nothing for MPI_PROC_NULL, where the operation is done at once.
inline std::optional<Target> checked_target(WinHandle win, const TargetArguments& given, Completion* done) {
  const Window& accessed = window(win);
  const std::optional<int> rank = accessed.checked_rank(given.rank, "target_rank");
  if (!rank) [[unlikely]] {
    if (done != nullptr) {
      done->complete({});
    }
    return std::nullopt;
  }
  if (given.displacement < 0 && accessed.flavour != Window::Flavour::kDynamic) [[unlikely]] {
    reject_value(ErrorClass::kDisp, "target_disp", given.displacement, "which is negative");
  }
  Target target{*accessed.engine, {*rank, given.displacement}};
  if (const std::size_t unit_bytes = dense_bytes_of(given.datatype); unit_bytes != 0) [[likely]] {
    target.size_bytes = checked_size(given.count, unit_bytes, "target_count");
    return target;
  }
  const Datatype& type = committed_datatype(given.datatype, "target_datatype");
  checked_span(type, given.count, "target_count");
  const View view = view_of(nullptr, *type.layout, static_cast<std::size_t>(given.count));
  target.size_bytes = view.size;
  // A displacement counts in the target's units, so it cannot take in the offset of a run.
  if (!view.is_contiguous() || view.origin != nullptr) {
    target.place.layout = type.layout.get();
  }
  return target;
}

// As with a message, the side that receives may be the larger.
inline void check_room(const char* source, std::size_t size_bytes, const char* destination,
                       std::size_t room_bytes) {
  if (size_bytes > room_bytes) [[unlikely]] {
    reject(ErrorClass::kTruncate, "the ", source, " has ", size_bytes, " bytes, but the ", destination,
           " has room for ", room_bytes);
  }
}

inline View first_bytes(View view, std::size_t size_bytes) {
  view.size = size_bytes;
  return view;
}

}  // namespace weft::mpi
