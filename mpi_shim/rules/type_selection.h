#pragma once

#include "mpi_shim/rules/arguments.h"

// Calls that find a predefined type by its properties.
namespace weft::mpi {

void type_create_f90_integer(Integer r, DatatypeHandle& newtype);
void type_create_f90_real(Integer p, Integer r, DatatypeHandle& newtype);
void type_create_f90_complex(Integer p, Integer r, DatatypeHandle& newtype);
void type_match_size(Integer typeclass, Integer size, DatatypeHandle& datatype);
void type_get_value_index(DatatypeHandle value_type, DatatypeHandle index_type, DatatypeHandle& pair_type);

}  // namespace weft::mpi
