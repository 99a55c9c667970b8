#pragma once

// The functions that only read or write one field of a status. Like the field, they take any int.

#include "mpi_shim/abi/marshal.h"

namespace weft::mpi::abi {

inline void status_get_source(const MPI_Status& status, Integer& source) {
  source = RankCodec::decode(status.MPI_SOURCE);
}

inline void status_get_tag(const MPI_Status& status, Integer& tag) {
  tag = TagCodec::decode(status.MPI_TAG);
}

inline void status_get_error(const MPI_Status& status, Integer& error) {
  error = status.MPI_ERROR;
}

inline void status_set_source(MPI_Status& status, Integer source) {
  status.MPI_SOURCE = RankCodec::encode<int>(source);
}

inline void status_set_tag(MPI_Status& status, Integer tag) {
  status.MPI_TAG = TagCodec::encode<int>(tag);
}

inline void status_set_error(MPI_Status& status, Integer error) {
  status.MPI_ERROR = static_cast<int>(error);
}

inline void status_set_cancelled(MPI_Status& status, Integer flag) {
  set_hidden_fields(status, size_bytes_of(status), flag != 0);
}

}  // namespace weft::mpi::abi
