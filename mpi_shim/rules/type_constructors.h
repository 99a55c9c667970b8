#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void type_dup(DatatypeHandle oldtype, DatatypeHandle& newtype);
void type_contiguous(Form form, Integer count, DatatypeHandle oldtype, DatatypeHandle& newtype);
void type_vector(Form form, Integer count, Integer blocklength, Integer stride, DatatypeHandle oldtype,
                 DatatypeHandle& newtype);
void type_create_hvector(Form form, Integer count, Integer blocklength, Integer stride,
                         DatatypeHandle oldtype, DatatypeHandle& newtype);
void type_indexed(Form form, Integer count, ArrayIn<Integer> blocklengths, ArrayIn<Integer> displacements,
                  DatatypeHandle oldtype, DatatypeHandle& newtype);
void type_create_hindexed(Form form, Integer count, ArrayIn<Integer> blocklengths,
                          ArrayIn<Integer> displacements, DatatypeHandle oldtype, DatatypeHandle& newtype);
void type_create_indexed_block(Form form, Integer count, Integer blocklength, ArrayIn<Integer> displacements,
                               DatatypeHandle oldtype, DatatypeHandle& newtype);
void type_create_hindexed_block(Form form, Integer count, Integer blocklength, ArrayIn<Integer> displacements,
                                DatatypeHandle oldtype, DatatypeHandle& newtype);
void type_create_struct(Form form, Integer count, ArrayIn<Integer> blocklengths,
                        ArrayIn<Integer> displacements, ArrayIn<DatatypeHandle> types,
                        DatatypeHandle& newtype);
void type_create_resized(Form form, DatatypeHandle oldtype, Integer lb, Integer extent,
                         DatatypeHandle& newtype);

}  // namespace weft::mpi
