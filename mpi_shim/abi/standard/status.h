#pragma once

#include <mpi.h>

#include <cstring>

namespace weft::mpi::abi {

// The fields of a status that programs do not read themselves.

inline void set_hidden_fields(MPI_Status& status, std::size_t size_bytes, bool cancelled) {
  std::memcpy(&status.MPI_internal[1], &size_bytes, sizeof(size_bytes));
  status.MPI_internal[0] = cancelled ? 1 : 0;
}

inline std::size_t size_bytes_of(const MPI_Status& status) {
  std::size_t size_bytes = 0;
  std::memcpy(&size_bytes, &status.MPI_internal[1], sizeof(size_bytes));
  return size_bytes;
}

inline bool is_cancelled(const MPI_Status& status) {
  return status.MPI_internal[0] != 0;
}

}  // namespace weft::mpi::abi
