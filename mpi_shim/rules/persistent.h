#pragma once

#include "mpi_shim/rules/request_arrays.h"

namespace weft::mpi {

void send_init(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
               CommHandle comm, RequestHandle& request);
void ssend_init(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                CommHandle comm, RequestHandle& request);
void bsend_init(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                CommHandle comm, RequestHandle& request);
void recv_init(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag,
               CommHandle comm, RequestHandle& request);

void start(RequestHandle request);
void startall(Integer count, const Requests& requests);

}  // namespace weft::mpi
