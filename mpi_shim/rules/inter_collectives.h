#pragma once

// Checks the arguments of a collective on an inter-communicator, and looks at none that the standard says are
// ignored.

#include "mpi_shim/rules/staging.h"

namespace weft::mpi::across {

coll::Collective broadcast_call(Staging& staging, const coll::Bridge& bridge, void* buffer, Integer count,
                                DatatypeHandle datatype, Integer root);
// These two are to all ranks if there is no root.
coll::Collective reduce_call(Staging& staging, const coll::Bridge& bridge, const void* sendbuf, void* recvbuf,
                             Integer count, DatatypeHandle datatype, OpHandle op,
                             std::optional<Integer> root);
coll::Collective gather_call(Staging& staging, const coll::Bridge& bridge, const void* sendbuf,
                             Integer sendcount, DatatypeHandle sendtype, void* recvbuf, Integer recvcount,
                             DatatypeHandle recvtype, std::optional<Integer> root);

void run(coll::Bridge& bridge, const coll::Collective& call);

}  // namespace weft::mpi::across
