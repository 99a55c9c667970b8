#pragma once

// Which operations and datatypes the atomic accesses to a window take.

#include "host/rma/terms.h"
#include "mpi_shim/rules/predefined_types.h"

namespace weft::mpi {

// `size_bytes` is that of the target. If there is nothing to update, the operation need not suit the type.
rma::Update checked_update(OpHandle op, DatatypeHandle target_datatype, std::size_t size_bytes);
// `name` is that of the first argument.
void check_same_elements(DatatypeHandle datatype, const char* name, DatatypeHandle target_datatype);

// For the calls that take one element.
const PredefinedType& checked_predefined(DatatypeHandle datatype);
ElementType checked_swap_type(DatatypeHandle datatype);

}  // namespace weft::mpi
