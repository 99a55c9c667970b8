#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void send(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
          CommHandle comm);
void ssend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
           CommHandle comm);
void recv(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag, CommHandle comm,
          Receipt& status);

void isend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
           CommHandle comm, RequestHandle& request);
void issend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
            CommHandle comm, RequestHandle& request);
void irecv(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag, CommHandle comm,
           RequestHandle& request);

void sendrecv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, Integer dest, Integer sendtag,
              void* recvbuf, Integer recvcount, DatatypeHandle recvtype, Integer source, Integer recvtag,
              CommHandle comm, Receipt& status);
void sendrecv_replace(void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer sendtag,
                      Integer source, Integer recvtag, CommHandle comm, Receipt& status);
void isendrecv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, Integer dest, Integer sendtag,
               void* recvbuf, Integer recvcount, DatatypeHandle recvtype, Integer source, Integer recvtag,
               CommHandle comm, RequestHandle& request);
void isendrecv_replace(void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer sendtag,
                       Integer source, Integer recvtag, CommHandle comm, RequestHandle& request);

}  // namespace weft::mpi
