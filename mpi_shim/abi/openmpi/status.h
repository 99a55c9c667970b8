#pragma once

#include <mpi.h>

#include <cstddef>

namespace weft::mpi::abi {

inline void set_hidden_fields(MPI_Status& status, std::size_t size_bytes, bool cancelled) {
  status._ucount = size_bytes;
  status._cancelled = cancelled ? 1 : 0;
}

inline std::size_t size_bytes_of(const MPI_Status& status) {
  return status._ucount;
}

inline bool is_cancelled(const MPI_Status& status) {
  return status._cancelled != 0;
}

}  // namespace weft::mpi::abi
