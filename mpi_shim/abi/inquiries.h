#pragma once

// The few calls whose answers depend on the ABI.

#include "generated_codecs.h"

namespace weft::mpi::abi {

void get_version(Integer& version, Integer& subversion);
void get_abi_version(Integer& major, Integer& minor);
void get_abi_info(InfoHandle& info);
void get_fortran_info(InfoHandle& info);
void get_address(const void* location, Integer& address);
void comm_get_attr(CommHandle comm, Integer keyval, void* attribute_val, Integer& flag);
void win_get_attr(WinHandle win, Integer keyval, void* attribute_val, Integer& flag);
// C's status and the two of Fortran have one layout.
void copy_status(const void* from, void* to);

template <Kind kKind>
Integer to_int(Handle<kKind> handle) {
  return HandleMap<kKind>::kInstance.to_number(handle);
}

template <Kind kKind>
Handle<kKind> from_int(Integer number) {
  return HandleMap<kKind>::kInstance.from_number(static_cast<int>(number));
}

}  // namespace weft::mpi::abi
