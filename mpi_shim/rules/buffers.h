#pragma once

#include "mpi_shim/rules/datatypes.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {

// What a call names the three arguments that describe a buffer.
struct BufferNames {
  const char* address;
  const char* count;
  const char* datatype;
};

inline constexpr BufferNames kOnlyBuffer{"buf", "count", "datatype"};
inline constexpr BufferNames kSendBuffer{"sendbuf", "sendcount", "sendtype"};
inline constexpr BufferNames kReceiveBuffer{"recvbuf", "recvcount", "recvtype"};

// The size of `blocks` times `count` elements.
inline std::size_t checked_size(Integer count, DatatypeHandle datatype, const BufferNames& names,
                                int blocks = 1) {
  check_count(count, names.count);
  const Integer unit_bytes = Integer{datatype_of(datatype, names.datatype).extent_bytes} * blocks;
  Integer size_bytes = 0;
  if (__builtin_mul_overflow(count, unit_bytes, &size_bytes)) [[unlikely]] {
    reject_value(ErrorClass::kCount, names.count, count, "whose size in bytes overflows");
  }
  return static_cast<std::size_t>(size_bytes);
}

// The front door of every buffer.
inline Buffer checked_buffer(const void* address, std::size_t size_bytes, const char* name) {
  if (address == in_place()) [[unlikely]] {
    reject(ErrorClass::kBuffer, name, " is MPI_IN_PLACE, which is not allowed here");
  }
  if (address == nullptr && size_bytes != 0) [[unlikely]] {
    reject(ErrorClass::kBuffer, name, " is a null pointer, but must hold ", size_bytes, " bytes");
  }
  return process().instance->classify(address, size_bytes);
}

inline Buffer checked_buffer(const void* address, Integer count, DatatypeHandle datatype,
                             const BufferNames& names, int blocks = 1) {
  return checked_buffer(address, checked_size(count, datatype, names, blocks), names.address);
}

}  // namespace weft::mpi
