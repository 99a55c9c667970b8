#pragma once

// What the adapters of C's callbacks and of Fortran's share.

#include "generated_codecs.h"
#include "mpi_shim/rules/callbacks.h"

namespace weft::mpi::abi {

template <class Function>
ErasedFunction erase(Function* function) {
  return reinterpret_cast<ErasedFunction>(function);
}

template <class Function>
Function* restore(ErasedFunction function) {
  return reinterpret_cast<Function*>(function);
}

// A callback may return any int.
inline ErrorClass outcome_of(int code) {
  return ErrorCodec::find(code).value_or(ErrorClass::kOther);
}

}  // namespace weft::mpi::abi
