#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void pack(const void* inbuf, Integer incount, DatatypeHandle datatype, void* outbuf, Integer outsize,
          Integer& position, CommHandle comm);
void unpack(const void* inbuf, Integer insize, Integer& position, void* outbuf, Integer outcount,
            DatatypeHandle datatype, CommHandle comm);
void pack_size(Integer incount, DatatypeHandle datatype, CommHandle comm, Integer& size);

void pack_external(TextIn datarep, const void* inbuf, Integer incount, DatatypeHandle datatype, void* outbuf,
                   Integer outsize, Integer& position);
void unpack_external(TextIn datarep, const void* inbuf, Integer insize, Integer& position, void* outbuf,
                     Integer outcount, DatatypeHandle datatype);
void pack_external_size(TextIn datarep, Integer incount, DatatypeHandle datatype, Integer& size);

}  // namespace weft::mpi
