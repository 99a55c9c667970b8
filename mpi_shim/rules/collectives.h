#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void barrier(CommHandle comm);
void ibarrier(CommHandle comm, RequestHandle& request);

void bcast(void* buffer, Integer count, DatatypeHandle datatype, Integer root, CommHandle comm);
void ibcast(void* buffer, Integer count, DatatypeHandle datatype, Integer root, CommHandle comm,
            RequestHandle& request);

void allreduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
               CommHandle comm);
void iallreduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
                CommHandle comm, RequestHandle& request);

void reduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
            Integer root, CommHandle comm);
void ireduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
             Integer root, CommHandle comm, RequestHandle& request);

void allgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
               Integer recvcount, DatatypeHandle recvtype, CommHandle comm);
void iallgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                Integer recvcount, DatatypeHandle recvtype, CommHandle comm, RequestHandle& request);

void gather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf, Integer recvcount,
            DatatypeHandle recvtype, Integer root, CommHandle comm);
void igather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
             Integer recvcount, DatatypeHandle recvtype, Integer root, CommHandle comm,
             RequestHandle& request);

}  // namespace weft::mpi
