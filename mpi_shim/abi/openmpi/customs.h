#pragma once

#include "mpi_shim/rules/error_handling.h"

namespace weft::mpi::abi {

constexpr Unchosen kUnchosenErrors = Unchosen::kAreFatal;
// What Fortran adds to the number of a predefined attribute key.
constexpr int kFortranKeyvalShift = 0;
// Its header has no name for these where it was built with gfortran.
constexpr std::array<std::string_view, 4> kLackedFortranTypes{"logical16", "integer16", "real2", "complex4"};

}  // namespace weft::mpi::abi
