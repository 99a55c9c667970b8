#pragma once

#include "mpi_shim/rules/error_handling.h"

namespace weft::mpi::abi {

constexpr Unchosen kUnchosenErrors = Unchosen::kAreFatal;
// What Fortran adds to the number of a predefined attribute key.
constexpr int kFortranKeyvalShift = 0;
constexpr std::array<std::string_view, 0> kLackedFortranTypes{};

}  // namespace weft::mpi::abi
