#pragma once

#include <mpi.h>

#include <cstddef>

namespace weft::mpi::abi {

// The size is split over two ints. The lowest bit of the upper one says "cancelled".

inline void set_hidden_fields(MPI_Status& status, std::size_t size_bytes, bool cancelled) {
  status.count_lo = static_cast<int>(size_bytes);
  status.count_hi_and_cancelled = static_cast<int>(size_bytes >> 32 << 1) | (cancelled ? 1 : 0);
}

inline std::size_t size_bytes_of(const MPI_Status& status) {
  const std::size_t upper = static_cast<unsigned>(status.count_hi_and_cancelled) >> 1;
  return upper << 32 | static_cast<unsigned>(status.count_lo);
}

inline bool is_cancelled(const MPI_Status& status) {
  return (status.count_hi_and_cancelled & 1) != 0;
}

}  // namespace weft::mpi::abi
