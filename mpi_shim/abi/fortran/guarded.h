#pragma once

#include "mpi_shim/abi/adapters.h"
#include "mpi_shim/abi/fortran/marshal.h"
#include "mpi_shim/rules/entry_guards.h"

namespace weft::mpi::abi::fortran {

// Runs a rule as an entry point of C does.
template <class Rule>
int guarded(const char* name, AnyHandle object, Rule rule) {
  try {
    const LockingEntry entry;
    rule();
    return MPI_SUCCESS;
  } catch (...) {
    return fail(name, object);
  }
}

template <Kind kKind>
MPI_Fint number_of(Handle<kKind> handle) {
  return static_cast<MPI_Fint>(to_int(handle));
}

// The rules keep a state as a pointer. Fortran's is a number.
inline void* state_to_c(MPI_Aint state) {
  return reinterpret_cast<void*>(state);
}

template <class Value>
Value state_in_fortran(void* state) {
  return static_cast<Value>(reinterpret_cast<MPI_Aint>(state));
}

}  // namespace weft::mpi::abi::fortran
