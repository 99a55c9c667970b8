#pragma once

#include "host/reduce/reduction.h"
#include "mpi_shim/names.h"

namespace weft::mpi {

// Rejects a pair that the standard does not allow, or that the engine cannot compute. A derived type
// stands for the one named type that it consists of.
Reduction checked_reduction(OpHandle op, DatatypeHandle datatype);

void reduce_local(const void* inbuf, void* inoutbuf, Integer count, DatatypeHandle datatype, OpHandle op);

}  // namespace weft::mpi
