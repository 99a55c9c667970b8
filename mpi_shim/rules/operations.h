#pragma once

#include "host/reduce/reduction.h"
#include "mpi_shim/names.h"

namespace weft::mpi {

// Rejects a pair that the standard does not allow, or that the engine cannot compute.
Reduction checked_reduction(OpHandle op, DatatypeHandle datatype);

}  // namespace weft::mpi
