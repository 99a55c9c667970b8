#pragma once

#include <memory>
#include <string>

#include "host/layout/flat_layout.h"
#include "mpi_shim/rules/callbacks.h"

namespace weft::mpi::io {

// How data is spelt in a file.
struct Representation {
  enum class Kind : std::uint8_t { kNative, kExternal32, kRegistered };

  std::string name = "native";
  Kind kind = Kind::kNative;
  // Of a registered one. A conversion without a function leaves the bytes as they are.
  DatarepConversion to_memory;
  DatarepConversion to_file;
  DatarepExtent extent;
  void* state = nullptr;
};

Representation find_representation(std::string_view name);
// Where a type's bytes lie in a file. The handle may be one that the program has freed.
LayoutPtr layout_in_file(const Representation& representation, DatatypeHandle datatype);

}  // namespace weft::mpi::io
