#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void type_create_subarray(Form form, Integer ndims, ArrayIn<Integer> sizes, ArrayIn<Integer> subsizes,
                          ArrayIn<Integer> starts, Integer order, DatatypeHandle oldtype,
                          DatatypeHandle& newtype);
void type_create_darray(Form form, Integer size, Integer rank, Integer ndims, ArrayIn<Integer> gsizes,
                        ArrayIn<Integer> distribs, ArrayIn<Integer> dargs, ArrayIn<Integer> psizes,
                        Integer order, DatatypeHandle oldtype, DatatypeHandle& newtype);

}  // namespace weft::mpi
