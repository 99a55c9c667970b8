#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void probe(Integer source, Integer tag, CommHandle comm, Receipt& status);
void iprobe(Integer source, Integer tag, CommHandle comm, Integer& flag, Receipt& status);

void mprobe(Integer source, Integer tag, CommHandle comm, MessageHandle& message, Receipt& status);
void improbe(Integer source, Integer tag, CommHandle comm, Integer& flag, MessageHandle& message,
             Receipt& status);
void mrecv(void* buf, Integer count, DatatypeHandle datatype, MessageHandle& message, Receipt& status);
void imrecv(void* buf, Integer count, DatatypeHandle datatype, MessageHandle& message,
            RequestHandle& request);

}  // namespace weft::mpi
