#pragma once

#include "mpi_shim/rules/error_handling.h"

namespace weft::mpi::abi {

// Not the standard's rule, but programs written for MPICH rely on it.
constexpr Unchosen kUnchosenErrors = Unchosen::kFollowTheWorld;
// What Fortran adds to the number of a predefined attribute key.
constexpr int kFortranKeyvalShift = 1;
constexpr std::array<std::string_view, 0> kLackedFortranTypes{};

}  // namespace weft::mpi::abi
