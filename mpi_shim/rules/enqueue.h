#pragma once

// MPICH's form of the stream-ordered calls, in which a communicator carries the stream.

#include "mpi_shim/rules/request_arrays.h"

namespace weft::mpi {

void info_set_hex(InfoHandle info, TextIn key, const void* value, Integer value_size);

void stream_create(InfoHandle info, Integer& stream);
void stream_free(Integer& stream);
void stream_comm_create(CommHandle comm, Integer stream, CommHandle& newcomm);
void comm_get_stream(CommHandle comm, Integer idx, Integer& stream);
void stream_progress(Integer stream);
void start_progress_thread(Integer stream);
void stop_progress_thread(Integer stream);

// A status is written when the stream gets there.
void send_enqueue(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                  CommHandle comm);
void recv_enqueue(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag,
                  CommHandle comm, const Statuses& status);
void isend_enqueue(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                   CommHandle comm, RequestHandle& request);
void irecv_enqueue(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag,
                   CommHandle comm, RequestHandle& request);
void wait_enqueue(RequestHandle& request, const Statuses& status);
void waitall_enqueue(Integer count, const Requests& requests, const Statuses& statuses);
void allreduce_enqueue(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype,
                       OpHandle op, CommHandle comm);

}  // namespace weft::mpi
