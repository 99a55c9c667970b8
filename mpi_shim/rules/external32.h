#pragma once

#include <cstddef>

#include "mpi_shim/rules/datatype_table.h"

namespace weft::mpi {

// Both convert between packed data in this machine's form and the standard's portable one.
void to_external32(TypePart data, const std::byte* native, std::byte* external);
void from_external32(TypePart data, const std::byte* external, std::byte* native);

}  // namespace weft::mpi
