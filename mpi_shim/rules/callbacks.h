#pragma once

// The program's functions, as the rules see them. abi/callbacks.h makes them.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

using ErasedFunction = void (*)();

template <class Signature>
struct Callback;

// A function of the program, with an adapter from the library of the ABI that it came through. So it is
// handed that ABI's handles and constants, whichever entry point leads to the call.
template <class Result, class... Arguments>
struct Callback<Result(Arguments...)> {
  ErasedFunction function = nullptr;
  Result (*adapter)(ErasedFunction, Arguments...) = nullptr;

  Result operator()(Arguments... arguments) const { return adapter(function, arguments...); }
};

struct UserFunction : Callback<void(void* in, void* inout, Integer count, DatatypeHandle datatype)> {
  Integer max_count = 0;  // of one call
};

struct UserOperation {
  UserFunction function;
  bool commutes = false;
};

using GrequestQuery = Callback<ErrorClass(void* state, Receipt& status)>;
using GrequestFree = Callback<ErrorClass(void* state)>;
using GrequestCancel = Callback<ErrorClass(void* state, bool complete)>;

// Sets `copy` if the attribute passes to the duplicate.
using CopyAttribute = Callback<ErrorClass(AnyHandle object, Integer keyval, void* state, void* value,
                                          std::optional<void*>& copy)>;
using DeleteAttribute = Callback<ErrorClass(AnyHandle object, Integer keyval, void* value, void* state)>;

using HandleError = Callback<void(AnyHandle object, ErrorClass code)>;

}  // namespace weft::mpi
