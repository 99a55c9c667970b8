#pragma once

#include "mpi_shim/rules/io/file.h"
#include "mpi_shim/rules/io/payload.h"

namespace weft::mpi::io {

// One rank's data, and its place in the file.
struct Transfer {
  File& file;
  Direction direction;
  Region region;
  Payload& payload;
};

// Both give the bytes of the file that have moved: all, unless a read meets the end. No write ever touches a
// byte outside its region.

// independent.cpp
std::size_t move_alone(const Transfer& transfer);
// two_phase.cpp. Collective, and fails in all ranks if it fails in one.
std::size_t move_together(const Transfer& transfer);

}  // namespace weft::mpi::io
