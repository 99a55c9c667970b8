// The collectives. One rule serves the blocking, nonblocking, persistent and stream-ordered forms.

#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// A collective's arguments after its communicator, which tell its form.
struct Style {
  Style() = default;
  explicit Style(RequestHandle& nonblocking) : request(&nonblocking) {}
  Style(InfoHandle hints, RequestHandle& persistent)
      : request(&persistent), info(hints), is_persistent(true) {}
  explicit Style(void* cuda_stream) : stream(cuda_stream), is_on_stream(true) {}

  RequestHandle* request = nullptr;
  void* stream = nullptr;
  InfoHandle info;
  bool is_persistent = false;
  bool is_on_stream = false;
};

// Arrays with an element for each rank or neighbour. They have no size, and may be null where they are
// ignored.
using Integers = ArrayIn<Integer>;
using Datatypes = ArrayIn<DatatypeHandle>;

// ---- Blocks of one size (collectives.cpp)

void barrier(CommHandle comm, const Style& style);
void bcast(void* buffer, Integer count, DatatypeHandle datatype, Integer root, CommHandle comm,
           const Style& style);
void gather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf, Integer recvcount,
            DatatypeHandle recvtype, Integer root, CommHandle comm, const Style& style);
void scatter(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
             Integer recvcount, DatatypeHandle recvtype, Integer root, CommHandle comm, const Style& style);
void allgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
               Integer recvcount, DatatypeHandle recvtype, CommHandle comm, const Style& style);
void alltoall(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
              Integer recvcount, DatatypeHandle recvtype, CommHandle comm, const Style& style);

// ---- Reductions (reductions.cpp)

void allreduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
               CommHandle comm, const Style& style);
void reduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
            Integer root, CommHandle comm, const Style& style);
void reduce_scatter_block(const void* sendbuf, void* recvbuf, Integer recvcount, DatatypeHandle datatype,
                          OpHandle op, CommHandle comm, const Style& style);
void reduce_scatter(const void* sendbuf, void* recvbuf, Integers recvcounts, DatatypeHandle datatype,
                    OpHandle op, CommHandle comm, const Style& style);
void scan(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
          CommHandle comm, const Style& style);
void exscan(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
            CommHandle comm, const Style& style);

// ---- Blocks of any size (block_collectives.cpp)

void gatherv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
             Integers recvcounts, Integers displs, DatatypeHandle recvtype, Integer root, CommHandle comm,
             const Style& style);
void scatterv(const void* sendbuf, Integers sendcounts, Integers displs, DatatypeHandle sendtype,
              void* recvbuf, Integer recvcount, DatatypeHandle recvtype, Integer root, CommHandle comm,
              const Style& style);
void allgatherv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                Integers recvcounts, Integers displs, DatatypeHandle recvtype, CommHandle comm,
                const Style& style);
void alltoallv(const void* sendbuf, Integers sendcounts, Integers sdispls, DatatypeHandle sendtype,
               void* recvbuf, Integers recvcounts, Integers rdispls, DatatypeHandle recvtype, CommHandle comm,
               const Style& style);
void alltoallw(const void* sendbuf, Integers sendcounts, Integers sdispls, Datatypes sendtypes, void* recvbuf,
               Integers recvcounts, Integers rdispls, Datatypes recvtypes, CommHandle comm,
               const Style& style);

// ---- With the neighbours in a topology (neighbour_collectives.cpp)

void neighbor_allgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                        Integer recvcount, DatatypeHandle recvtype, CommHandle comm, const Style& style);
void neighbor_allgatherv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                         Integers recvcounts, Integers displs, DatatypeHandle recvtype, CommHandle comm,
                         const Style& style);
void neighbor_alltoall(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                       Integer recvcount, DatatypeHandle recvtype, CommHandle comm, const Style& style);
void neighbor_alltoallv(const void* sendbuf, Integers sendcounts, Integers sdispls, DatatypeHandle sendtype,
                        void* recvbuf, Integers recvcounts, Integers rdispls, DatatypeHandle recvtype,
                        CommHandle comm, const Style& style);
void neighbor_alltoallw(const void* sendbuf, Integers sendcounts, Integers sdispls, Datatypes sendtypes,
                        void* recvbuf, Integers recvcounts, Integers rdispls, Datatypes recvtypes,
                        CommHandle comm, const Style& style);

}  // namespace weft::mpi
