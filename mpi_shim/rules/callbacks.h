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

// C stores an address, and Fortran an integer. C sees the address of such an integer, and Fortran an address
// as a number.
struct AttributeValue {
  static AttributeValue from_c(void* address) { return {reinterpret_cast<std::intptr_t>(address)}; }
  void* for_c() const {
    return is_integer ? const_cast<std::intptr_t*>(&bits) : reinterpret_cast<void*>(bits);
  }

  std::intptr_t bits = 0;
  bool is_integer = false;
};

// Sets `copy` if the attribute passes to the duplicate.
using CopyAttribute = Callback<ErrorClass(AnyHandle object, Integer keyval, void* state,
                                          const AttributeValue& value, std::optional<AttributeValue>& copy)>;
using DeleteAttribute =
    Callback<ErrorClass(AnyHandle object, Integer keyval, const AttributeValue& value, void* state)>;

// Gives the code that the call is to return.
using HandleError = Callback<ErrorClass(AnyHandle object, ErrorClass code)>;

using DatarepExtent = Callback<ErrorClass(DatatypeHandle datatype, Integer& extent, void* state)>;
struct DatarepConversion : Callback<ErrorClass(void* userbuf, DatatypeHandle datatype, Integer count,
                                               void* filebuf, Integer position, void* state)> {
  Integer max_count = 0;
};

}  // namespace weft::mpi
